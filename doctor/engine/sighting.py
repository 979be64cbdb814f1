"""One place where a run shows a hypothesis's message, with everything that a test may ask about it."""

import re
from dataclasses import dataclass

from zoodoctor.logs.failures import Failure
from zoodoctor.logs.lines import Line
from zoodoctor.logs.run import Run
from zoodoctor.logs.symptom import Phase, Speaker, Symptom
from zoodoctor.logs.transcript import Hit

from .case import Case


@dataclass(frozen=True)
class Sighting:
    case: Case
    run: Run
    hit: Hit

    def __getitem__(self, name: str) -> str:
        """Return what the phrase captured under that name."""
        return self.hit[name]

    def word(self, name: str) -> str:
        return self.hit.word(name)

    @property
    def line(self) -> Line:
        return self.hit.line

    @property
    def text(self) -> str:
        return self.hit.line.text

    @property
    def is_in_failure(self) -> bool:
        """Whether the line is part of an error message, and not of ordinary output."""
        return self.hit.failure is not None

    @property
    def symptom(self) -> Symptom:
        return self.run.get_symptom(self.hit)

    @property
    def failure(self) -> Failure:
        return self.symptom.failure

    @property
    def phase(self) -> Phase | None:
        return self.symptom.phase if self.is_in_failure else None

    @property
    def speaker(self) -> Speaker | None:
        return self.symptom.speaker

    def says(self, pattern: str) -> bool:
        """Return whether the error message matches anywhere."""
        return self.is_in_failure and bool(re.search(pattern, self.failure.message))

    def runs(self, pattern: str) -> bool:
        """Return whether a line of code in the traceback matches."""
        return any(re.search(pattern, frame.source) for frame in self.failure.frames)

    def fails_in_own_line(self, pattern: str) -> bool:
        """Return whether the user's own code raised the error, at a line that matches."""
        frame = self.failure.last_frame
        return bool(frame and frame.package is None and re.search(pattern, frame.source))
