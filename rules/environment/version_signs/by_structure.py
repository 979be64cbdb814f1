"""Mismatches that are known by who calls whom, whatever the name that is missing."""

from zoodoctor.commands.advice import Advice
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Weight
from zoodoctor.engine.sign import Sign
from zoodoctor.kit import imports, pip
from zoodoctor.logs.missing import Lack
from zoodoctor.logs.transcript import Hit

_LACKS = ("has no attribute", "cannot import name", "No module named", "got an unexpected keyword argument")


def _pair(case: Case, hit: Hit) -> dict[str, str]:
    missing, caller = imports.missing(hit), imports.caller(hit)
    provider = imports.provider(hit) or "a library"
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


def _proven_set(case: Case, hit: Hit) -> Advice | None:
    job = pip.job_of(case)
    return (
        pip.set_up(case, job)
        if job and imports.caller(hit) in ("object_detection", "official", "tf_slim", "converter")
        else None
    )


BY_STRUCTURE = (
    Sign(
        _LACKS,
        "{caller} expects another version of {provider}: the installed one lacks {what}",
        "{cure}",
        when=lambda _, hit: hit.failure and imports.provider(hit) and not imports.misspelling(hit),
        values=_pair,
        command=_proven_set,
        weight=Weight.LIKELY,
    ),
    Sign(
        (
            "() takes {wanted} positional argument",
            "() takes {wanted} arguments (",
            "() missing {wanted} required positional",
        ),
        "{caller} calls {provider} in a way that the installed version does not accept",
        "{cure}",
        raises=("TypeError",),
        when=lambda _, hit: imports.called(hit) and imports.caller(hit) not in (None, imports.called(hit)),
        values=lambda case, hit: _pair(case, hit) | {"provider": imports.called(hit)},
        command=_proven_set,
        weight=Weight.WEAK,
    ),
    Sign(
        ("NameError: name '{name}' is not defined",),
        "{caller} could not import {name}, and went on without it",
        "It guards an import that fails with the installed versions. Import that module by hand to see why.",
        when=lambda _, hit: imports.caller(hit) not in (None, "converter"),
        values=lambda _, hit: {"caller": imports.caller(hit)},
        command=_proven_set,
        weight=Weight.WEAK,
    ),
)
