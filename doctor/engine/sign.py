"""A sign describes a failure: its words, its type, the module that it is about, its frames and its tool."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from zoodoctor.commands.advice import Advice
from zoodoctor.commands.command_line import CommandLine
from zoodoctor.logs.dialect import Part, Tool
from zoodoctor.logs.failures import Failure
from zoodoctor.logs.missing import missing_in
from zoodoctor.logs.run import Run
from zoodoctor.logs.transcript import Hit

from .case import Case
from .finding import Alternative, Severity, Weight

_CONDITION = 20
"""A condition that holds tells as much as this many characters of the message."""
_SENTENCE = 20


@dataclass(frozen=True, eq=False)
class Sign:
    """`title` and `fix` may use what the phrases capture. A condition that the log cannot decide does not count."""

    says: tuple[str, ...]
    title: str
    fix: str
    weight: Weight = Weight.DECISIVE
    raises: tuple[str, ...] = ()
    module: tuple[str, ...] = ()
    """Patterns for the module that lacks a name, such as `google.protobuf*`."""
    frames: tuple[str, ...] = ()
    """One of these packages is in the traceback."""
    tools: tuple[Tool, ...] = ()
    context: tuple[str, ...] = ()
    """One of these must stand somewhere in the run too."""
    unless: tuple[str, ...] = ()
    when: Callable[[Case, Hit], object] | None = None
    values: Callable[[Case, Hit], Mapping[str, object]] | None = None
    """More names for `title` and `fix`."""
    command: Callable[[Case, Hit], CommandLine | Advice | None] | None = None
    """The run's own command, corrected; or advice of zoodoctor's own."""
    detail: str = ""
    avoid: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    severity: Severity = Severity.ERROR
    in_warnings: bool = False
    """The message counts in a warning or a notice too, provided that the run failed."""
    survives_success: bool = False

    def specificity(self, hit: Hit) -> int:
        conditions = (self.raises, self.module, self.frames, self.tools, self.context, self.when)
        return hit.length + _CONDITION * sum(map(bool, conditions))

    def hits(self, case: Case, run: Run) -> Iterator[Hit]:
        if not (run.may_have_failed or self.survives_success) or (self.tools and run.tool not in self.tools):
            return
        in_warnings = self.in_warnings and (self.survives_success or run.failed)
        for hit in run.find_all(*self.says, anywhere=in_warnings):
            if (self.context and not run.mentions(*self.context)) or run.mentions(*self.unless):
                return
            stands = self.survives_success or not (run.is_outlived(hit.line) or _is_aside(hit, run))
            if (
                stands
                and self._describes(hit.failure or Failure((hit.line,)))
                and (not self.when or self.when(case, hit))
            ):
                yield hit

    def _describes(self, failure: Failure) -> bool:
        if self.raises and failure.types and not any(name in self.raises for name in failure.types):
            return False
        is_located = any(frame.path for link in failure.chain for frame in link.frames)
        if self.frames and is_located and failure.packages.isdisjoint(self.frames):
            return False
        if not self.module:
            return True
        missing = missing_in(failure)
        if missing and missing.module:
            return any(fnmatchcase(missing.module, pattern) for pattern in self.module)
        return not (missing and missing.owner) and not (is_located and failure.packages == {None})


def _is_aside(hit: Hit, run: Run) -> bool:
    """A few words in ordinary output say nothing about a failure that has a message of its own."""
    return hit.failure is None and hit.line.part is Part.PLAIN and hit.length < _SENTENCE and bool(run.telling_failures)
