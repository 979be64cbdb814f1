"""What a rule says: a finding, its evidence and its fix."""

from dataclasses import dataclass
from enum import Enum, IntEnum


class Severity(Enum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Weight(IntEnum):
    """How firmly a log message points at one cause. Of a run's candidates, the heaviest is the diagnosis."""

    LAST_RESORT = 0
    WEAK = 1
    LIKELY = 2
    DECISIVE = 3


@dataclass(frozen=True)
class Evidence:
    file: str
    line: int | None
    text: str
    context: tuple[tuple[int, str], ...] = ()


@dataclass(frozen=True)
class Fix:
    summary: str
    command: str | None = None
    avoid: str | None = None
    """Advice that circulates for this fault and does not work."""
    converts: bool = False
    """The command is the report's conversion command, which is known only once the repairs are written."""


@dataclass(frozen=True)
class Alternative:
    """Another cause that fits the same evidence, and the step that would tell the two apart."""

    rule: str
    step: str


@dataclass(frozen=True)
class Edit:
    """A safe change to a span of a config's or label map's text."""

    file: str
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Focus:
    """The nodes that a picture of the fault should show."""

    failing: tuple[str, ...] = ()
    matched: tuple[str, ...] = ()
    missing: tuple[tuple[str, str | None], ...] = ()
    """Each name that did not fit, with the node that takes its place."""


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    title: str
    fix: Fix
    evidence: tuple[Evidence, ...] = ()
    detail: str = ""
    consequences: tuple[Evidence, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    fault: str = ""
    """Tells this fault from others of its rule, in words that do not depend on the machine."""
    weight: Weight = Weight.DECISIVE
    edits: tuple[Edit, ...] = ()
    focus: Focus | None = None
