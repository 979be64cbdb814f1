"""Mismatches that are known by who calls whom, whatever the name that is missing."""

from zoodoctor.commands.advice import Advice
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative
from zoodoctor.engine.hypothesis import Hypothesis, Origin, Test
from zoodoctor.kit import imports, pip
from zoodoctor.logs.missing import Lack
from zoodoctor.logs.transcript import Hit

_LACKS = ("has no attribute", "cannot import name", "No module named", "got an unexpected keyword argument")


def _pair(case: Case, hit: Hit) -> dict[str, str]:
    missing, caller = imports.get_missing(hit), imports.get_caller(hit)
    provider = imports.find_provider(hit) or "a library"
    name = missing.name if missing else ""
    what = f"the keyword {name}" if missing and missing.lack is Lack.KEYWORD else name
    is_itself = caller == provider
    return {
        "caller": {None: "Your code", "converter": "The converter"}.get(caller, caller or ""),
        "provider": provider,
        "what": what,
        "cure": f"Parts of two versions of {provider} are installed over each other. Uninstall it, and install it "
        "again."
        if is_itself
        else f"Install the {provider} that {caller or 'this code'} was written for, or update {caller or 'the code'}.",
    }


def _advise_proven_set(case: Case, hit: Hit) -> Advice | None:
    job = pip.find_job(case)
    return (
        pip.set_up(case, job)
        if job and imports.get_caller(hit) in ("object_detection", "official", "tf_slim", "converter")
        else None
    )


def _is_unheard_of(hit: Hit) -> bool:
    """Return whether the user's own code asks a library for an attribute that no known release had."""
    lacking = imports.get_missing(hit)
    is_attribute = lacking and lacking.lack is not Lack.MODULE and not lacking.is_import
    return bool(is_attribute and imports.get_caller(hit) is None and not imports.has_existed(None, hit))


BY_STRUCTURE = (
    Hypothesis(
        _LACKS[:3],
        "Your code asks for {what}, which another version of the library has, and the installed one lacks",
        "Use what took its place, or run the code under the version that it was written for.",
        Origin.USUAL,
        is_general=True,
        tests=(Test("an earlier or later release has that name", imports.has_existed),),
        values=_pair,
    ),
    Hypothesis(
        _LACKS,
        "Your code asks {provider} for {what}, which the installed version lacks",
        "{cure}",
        Origin.SEVERAL,
        when=lambda _, hit: (
            hit.failure and imports.find_provider(hit) and _is_unheard_of(hit) and not imports.is_own_mistake(hit)
        ),
        values=_pair,
        alternatives=(Alternative("own-code-error", "look the name up in the documentation of the installed version"),),
    ),
    Hypothesis(
        _LACKS,
        "{caller} expects another version of {provider}: the installed one lacks {what}",
        "{cure}",
        Origin.USUAL,
        is_general=True,
        when=lambda _, hit: (
            hit.failure and imports.find_provider(hit) and not imports.is_own_mistake(hit) and not _is_unheard_of(hit)
        ),
        values=_pair,
        command=_advise_proven_set,
    ),
    Hypothesis(
        (
            "() takes {wanted} positional argument",
            "() takes {wanted} arguments (",
            "() missing {wanted} required positional",
        ),
        "{caller} calls {provider} in a way that the installed version does not accept",
        "{cure}",
        Origin.SEVERAL,
        raises=("TypeError",),
        tests=(
            Test(
                "one package calls another",
                lambda _, hit: (
                    imports.get_called_module(hit)
                    and imports.get_caller(hit) not in (None, imports.get_called_module(hit))
                ),
            ),
        ),
        values=lambda case, hit: _pair(case, hit) | {"provider": imports.get_called_module(hit)},
        command=_advise_proven_set,
    ),
    Hypothesis(
        ("NameError: name '{name}' is not defined",),
        "{caller} could not import {name}, and went on without it",
        "It guards an import that fails with the installed versions. Import that module by hand to see why.",
        Origin.SEVERAL,
        tests=(
            Test(
                "it was raised inside an installed package",
                lambda _, hit: imports.get_caller(hit) not in (None, "converter"),
            ),
        ),
        values=lambda _, hit: {"caller": imports.get_caller(hit)},
        command=_advise_proven_set,
    ),
)
