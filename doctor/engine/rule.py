"""The shape of a rule. docs/adding-a-rule.md walks through one."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Any, ClassVar, TypeVar

from zoodoctor.base.evidence import Evidence
from zoodoctor.base.prose import clipped
from zoodoctor.commands.command_line import CommandLine
from zoodoctor.logs.run import Run
from zoodoctor.logs.transcript import Hit

from .case import Case
from .finding import Alternative, Finding, Fix, Severity, Weight

T = TypeVar("T")


class Skip(Exception):
    """The rule lacks the facts it needs. The message is the reason."""


def need(fact: T | None, reason: str) -> T:
    if not fact:
        raise Skip(reason)
    return fact


class Stage(IntEnum):
    """Among findings of one severity, a fault at an earlier stage comes first, as it may hide the later ones."""

    FILES = auto()
    CONFIG = auto()
    PATHS = auto()
    DATA = auto()
    CHECKPOINT = auto()
    GRAPH = auto()
    CONVERSION = auto()
    RUNTIME = auto()
    ENVIRONMENT = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Sign:
    """A message that points at a rule's cause. `title` and `fix` may use what its phrases capture."""

    phrases: tuple[str, ...]
    title: str
    fix: str
    weight: Weight = Weight.DECISIVE
    context: tuple[str, ...] = ()
    """One of these must stand somewhere in the run too."""
    unless: tuple[str, ...] = ()
    when: Callable[[Case, Hit], object] | None = None
    values: Callable[[Case, Hit], Mapping[str, object]] | None = None
    """More names for `title` and `fix`."""
    command: Callable[[Case, Hit], CommandLine | list[str] | None] | None = None
    detail: str = ""
    avoid: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    severity: Severity = Severity.ERROR
    in_warnings: bool = False
    """The message counts in a warning or a notice too, provided that the run failed."""
    survives_success: bool = False


class Rule:
    """One root cause. The docstring of a subclass is its explanation: a summary line, then paragraphs."""

    id: ClassVar[str]
    stage: ClassVar[Stage]
    signs: ClassVar[tuple[Sign, ...]] = ()
    explains: ClassVar[tuple[str, ...]] = ()
    """Rules whose findings follow from an error of this one, and are then left out."""
    avoid: ClassVar[str | None] = None

    def in_files(self, case: Case) -> Iterable[Finding]:
        """Called once, for what concerns the whole workspace."""
        raise Skip("only a log shows it")

    def in_model(self, case: Case) -> Iterable[Finding]:
        """Called for each of the owner's models, with the case as it concerns that one."""
        raise Skip("only a log shows it")

    def in_log(self, case: Case, run: Run) -> Iterator[Finding]:
        for sign in self.signs:
            if hit := next(_hits(sign, case, run), None):
                yield self.from_sign(sign, case, run, hit)

    @classmethod
    def reads_logs(cls) -> bool:
        return bool(cls.signs) or cls.in_log is not Rule.in_log

    @classmethod
    def reads_files(cls) -> bool:
        return cls.in_files is not Rule.in_files or cls.reads_models()

    @classmethod
    def reads_models(cls) -> bool:
        return cls.in_model is not Rule.in_model

    @classmethod
    def explanation(cls) -> list[str]:
        return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(cls.__doc__ or "").split("\n\n")]

    def finding(
        self, severity: Severity, title: str, evidence: Iterable[Evidence], fix: str | Fix, **more: Any
    ) -> Finding:
        fix = Fix(fix) if isinstance(fix, str) else fix
        if fix.avoid is None and severity is not Severity.NOTE:
            fix = replace(fix, avoid=self.avoid)
        return Finding(self.id, severity, clipped(title, 400), fix, tuple(evidence), **more)

    def error(self, title: str, evidence: Iterable[Evidence], fix: str | Fix, **more: Any) -> Finding:
        return self.finding(Severity.ERROR, title, evidence, fix, **more)

    def warning(self, title: str, evidence: Iterable[Evidence], fix: str | Fix, **more: Any) -> Finding:
        return self.finding(Severity.WARNING, title, evidence, fix, **more)

    def note(self, title: str, evidence: Iterable[Evidence], fix: str | Fix, **more: Any) -> Finding:
        return self.finding(Severity.NOTE, title, evidence, fix, **more)

    def from_sign(self, sign: Sign, case: Case, run: Run, hit: Hit) -> Finding:
        values: dict[str, object] = defaultdict(str, {name: clipped(hit[name], 200) for name in hit.values})
        values.update(json_flag=case.choice.json_flag, release=case.choice)
        values.update(sign.values(case, hit) if sign.values else {})
        command = sign.command(case, hit) if sign.command else None
        line = logged_line(case, command)
        fix = Fix(sign.fix.format_map(values), line, sign.avoid)
        more = {"weight": sign.weight, "alternatives": sign.alternatives, "detail": sign.detail.format_map(values)}
        return self.finding(
            sign.severity, sign.title.format_map(values), [run.quote(hit.line)], fix, fault=sign.title, **more
        )


def logged_line(case: Case, command: CommandLine | list[str] | None) -> str | None:
    """A command for the machine that wrote the log."""
    words = command.words() if isinstance(command, CommandLine) else command
    return case.log_shell.join(words) if words else None


def _hits(sign: Sign, case: Case, run: Run) -> Iterator[Hit]:
    if not (run.may_have_failed or sign.survives_success):
        return
    in_warnings = sign.in_warnings and (sign.survives_success or run.failed)
    for hit in run.find_all(*sign.phrases, anywhere=in_warnings):
        if (sign.context and not run.mentions(*sign.context)) or run.mentions(*sign.unless):
            return
        if (sign.survives_success or not run.is_outlived(hit.line)) and (sign.when is None or sign.when(case, hit)):
            yield hit


def converting(case: Case, summary: str) -> Fix:
    """The fix is to convert the model with the report's command."""
    return Fix(summary, case.command, converts=True)
