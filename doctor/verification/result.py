"""What `verify` found out."""

from dataclasses import dataclass
from pathlib import Path

from zoodoctor.logs.log import Log
from zoodoctor.repairs.actions import NewFile


@dataclass(frozen=True)
class Detection:
    label: int
    score: float
    box: tuple[float, float, float, float]
    """ymin, xmin, ymax, xmax, as fractions of the picture."""
    matched: bool = False


@dataclass(frozen=True)
class Divergence:
    """The first operation whose inputs agree and whose output does not."""

    tensor: str
    operation: str
    error: float
    """As a share of the tensor's largest value."""
    why: str = ""
    inputs: tuple[str, ...] = ()
    readers: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cure:
    steps: tuple[str, ...]
    agree: bool
    changes: tuple[str, ...] = ()
    """What the application must do otherwise."""
    summary: str = ""


@dataclass(frozen=True)
class Verification:
    converter: str
    converted: bool
    agree: bool | None
    """None where nothing was compared, or the comparison proves nothing."""
    summary: str
    tolerances: str = ""
    compared: int = 0
    matched: int = 0
    restored_by: str | None = None
    remedy: str = ""
    child_error: str | None = None
    """The last words of a child process that crashed or ran out of time."""
    original: tuple[Detection, ...] = ()
    converted_detections: tuple[Detection, ...] = ()
    picture: str | None = None
    """As a data URI. A user's own picture is here only if they asked for it."""
    picture_size: tuple[int, int] = (1, 1)
    ir_was_given: bool = False
    first_divergence: Divergence | None = None
    errors: tuple[tuple[str, float], ...] = ()
    """Of each inner tensor that was compared, in the graph's order."""
    cure: Cure | None = None
    rejection: str | None = None
    """What TensorFlow said of the inputs that were made up for it."""

    @property
    def mishap(self) -> str | None:
        """The name under which `child_error` was released."""
        return self.child_error

    @property
    def subject(self) -> str:
        return "the given IR" if self.ir_was_given else f"the conversion by {self.converter}"


@dataclass(frozen=True)
class Trial:
    verification: Verification
    files: tuple[NewFile, ...] = ()
    """The IR."""
    log: Log | None = None
    """Of a conversion that failed."""
    failing_graph: tuple[Path, str] | None = None
    """For a reproducer: the frozen model on which ovc failed, and a Python that can shrink it."""
    script: str | None = None
    """The one that built the cured IR."""
