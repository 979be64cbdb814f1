"""Where one run ends and the next begins, and how each ended."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from .lines import Line, Part

_KEPT_LINES = 1500
_FATAL = re.compile(
    r"Exception occurred during running replacer|END OF (?:BUG )?REPORT|Stopped shape/value|was not (?:conv|transl)"
    r"|FRAMEWORK ERROR|Cannot pre-process|is not existing|: error: |No matching distribution|Cannot recognize"
)
_STARTS_PYTHON = re.compile(
    r"dso_loader|cpu_feature_guard|port\.cc|SyntaxWarning|FutureWarning|^WARNING:tensorflow:(?:From|$)"
    r"|^Collecting |^usage: "
)


class Outcome(Enum):
    FAILED = "failed"
    SUCCEEDED = "succeeded"
    UNDER_WAY = "was still training"
    INTERRUPTED = "was interrupted"
    UNKNOWN = "shows no end"


class RunLines:
    """The lines of one run. Of a long run, the first, the last and the first failures are kept."""

    def __init__(self) -> None:
        self.outcome = Outcome.UNKNOWN
        self.settled_at = 0
        """Failures up to this position were outlived."""
        self.is_over = self.has_banner = self.has_start = self.banner_came_late = self.is_install = False
        self._in_main_traceback = False
        self._head: list[Line] = []
        self._notable: list[Line] = []
        self._tail: deque[Line] = deque(maxlen=_KEPT_LINES)
        self._notable_for = 0

    @property
    def lines(self) -> list[Line]:
        return [*self._head, *self._notable, *self._tail]

    @property
    def last(self) -> Line | None:
        return self._tail[-1] if self._tail else self._head[-1] if self._head else None

    def add(self, line: Line) -> None:
        self._follow(line)
        if len(self._head) < _KEPT_LINES:
            self._head.append(line)
            return
        if len(self._tail) == _KEPT_LINES:
            leaving = self._tail[0]
            if leaving.part in (Part.FAILURE, Part.TRACEBACK, Part.BANNER) or "Failed to match" in leaving.text:
                self._notable_for = 50
            if self._notable_for and len(self._notable) < _KEPT_LINES:
                self._notable.append(leaving)
                self._notable_for -= 1
        self._tail.append(line)

    def _follow(self, line: Line) -> None:
        part = line.part
        if part is Part.SOURCE:
            is_first_frame = self.last is not None and self.last.part is Part.TRACEBACK
            self._in_main_traceback |= is_first_frame and "<module>" in line.text
        elif part in (Part.FAILURE, Part.TRACEBACK):
            self.outcome = Outcome.FAILED
            self.is_install |= line.text.startswith(("ERROR: Could not", "ERROR: No matching", "ERROR: Failed"))
            self.is_over |= part is Part.FAILURE and (self._in_main_traceback or bool(_FATAL.search(line.text)))
        elif part is Part.SUCCESS:
            self.outcome, self.settled_at, self.is_over = Outcome.SUCCEEDED, line.number, True
            self.is_install = line.text.startswith("Successfully installed")
        elif part is Part.PROGRESS and not (self.is_over and self.outcome is Outcome.FAILED):
            self.outcome, self.settled_at, self.is_over = Outcome.UNDER_WAY, line.number, False
        elif part is Part.INTERRUPT and not self.is_over:
            self.outcome, self.is_over = Outcome.INTERRUPTED, True
        elif part is Part.BANNER:
            self.has_banner = True
            self.banner_came_late = self.outcome is Outcome.FAILED

    def ends_before(self, line: Line) -> bool:
        part, last = line.part, self.last
        if last is None:
            return False
        if part is Part.COMMAND:
            return self.outcome is not Outcome.UNKNOWN or self.has_banner or self.has_start
        if part is Part.BANNER:
            # With both streams sent to one file, the banner can follow the errors of its own run.
            return (self.has_banner and self.outcome is not Outcome.UNKNOWN) or self.outcome is Outcome.SUCCEEDED
        if not self.is_over:
            return False
        if self.outcome is Outcome.FAILED:
            if part is Part.TRACEBACK:
                return self._in_main_traceback and last.part is not Part.CHAIN and line.text.startswith("Traceback")
            follows_banner = self.banner_came_late and last.part in (Part.PLAIN, Part.QUIET) and line.text[0] == "["
            if part is Part.SUCCESS or (part is Part.FAILURE and follows_banner):
                return True
        elif (part is Part.FAILURE and "Failed to match" in line.text) or (
            part is Part.SUCCESS and last.part is not Part.SUCCESS and "Generated IR" in line.text
        ):
            return True
        return "Namespace(" in line.text or bool(_STARTS_PYTHON.search(line.text))


@dataclass(frozen=True)
class Selection:
    run: RunLines
    count: int
    """How many runs the log holds."""
    earlier_failure: int | None
    """The first line of the last earlier run that failed."""


def last_run(lines: Iterable[Line]) -> Selection:
    """The last run that came to anything. A prompt or a notice after it is no run."""
    chosen: RunLines | None = None
    current, count, earlier_failure = RunLines(), 0, None

    def close() -> None:
        nonlocal chosen, count, earlier_failure
        if chosen is None or chosen.outcome is Outcome.UNKNOWN or _supersedes(current, chosen):
            if chosen is not None and chosen.outcome is Outcome.FAILED:
                earlier_failure = chosen.lines[0].number
            chosen = current
        count += current.outcome is not Outcome.UNKNOWN

    for line in lines:
        if current.ends_before(line):
            close()
            current = RunLines()
        current.has_start |= line.part is Part.COMMAND
        current.add(line)
    close()
    return Selection(chosen or current, max(count, 1), earlier_failure)


def _supersedes(later: RunLines, earlier: RunLines) -> bool:
    if later.outcome is Outcome.UNKNOWN:
        # After a success, a bare message with no marker of its own may be the failure that the user came about.
        return earlier.outcome is not Outcome.FAILED and later.has_start and len(later.lines) > 1
    # Installing something after a failure does not show that the failure is gone.
    installs_only = later.is_install and later.outcome is Outcome.SUCCEEDED
    return not (installs_only and earlier.outcome is Outcome.FAILED and not earlier.is_install)
