"""What `verify` found out."""

from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path


class Verdict(Enum):
    AGREES = "agrees"
    DIFFERS = "differs"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class Detection:
    label: int
    score: float
    box: tuple[float, float, float, float]
    """ymin, xmin, ymax, xmax, as fractions of the picture."""
    matched: bool = False


@dataclass(frozen=True)
class DetectionView:
    """The best boxes of one picture, for the page."""

    original: tuple[Detection, ...]
    converted: tuple[Detection, ...]
    size: tuple[int, int]
    picture: str | None
    """As a data URI. A user's own picture is here only if they asked for it."""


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
    errors: tuple[tuple[str, float], ...] = ()
    """The error of each inner tensor that was compared, in the graph's order."""
    is_integer_overflow: bool = False


@dataclass(frozen=True)
class Metric:
    name: str
    original: float
    converted: float
    samples: int

    @property
    def drop(self) -> float:
        """The loss in percentage points."""
        return round(100 * (self.original - self.converted), 6)

    def __str__(self) -> str:
        if self.name == "same decision":
            return f"the same decision on {self.converted:.1%} of {self.samples:,} samples"
        return (
            f"{self.name} {self.converted:.3f}, against the original's {self.original:.3f}, on {self.samples:,} samples"
        )


@dataclass(frozen=True)
class WorstSample:
    name: str
    error: float
    is_same_decision: bool
    picture: str | None = None


@dataclass(frozen=True)
class Comparison:
    """One IR against the original."""

    verdict: Verdict
    summary: str
    remedy: str = ""
    tolerances: str = ""
    compared: int = 0
    matched: int = 0
    binding: tuple[str, ...] = ()
    """Which port of the IR stood for which of the original."""
    adaptation: str = ""
    """How the IR's input differs from the original's, where it is right all the same."""
    restored_by: str | None = None
    first_divergence: Divergence | None = None
    metrics: tuple[Metric, ...] = ()
    worst_samples: tuple[WorstSample, ...] = ()
    view: DetectionView | None = None
    is_rounding_loss: bool = False
    """The translation is right, and rounding the weights spoils it."""
    differs_only_later: bool = False
    """The first call agrees, as it would if the IR had lost the model's state."""


@dataclass(frozen=True)
class Attempt:
    steps: tuple[str, ...]
    outcome: str
    log: str = ""


@dataclass(frozen=True)
class Cure:
    steps: tuple[str, ...]
    changes: tuple[str, ...]
    """What the application must do differently."""
    comparison: Comparison
    is_partial: bool = False
    """The IR holds only a part of the model."""


@dataclass(frozen=True)
class PrecisionCheck:
    """The IR at the precision of its target, against itself in FP32."""

    device: str
    precision: str
    is_simulated: bool
    is_lost: bool
    summary: str
    first_divergence: Divergence | None = None
    cause: str = ""
    mended: str = ""
    """How the cured IR did, if there is one."""


@dataclass(frozen=True)
class RuntimeCheck:
    """The IR in the OpenVINO of --runtime-python."""

    version: str
    load_error: str | None
    comparison: Comparison | None

    @property
    def agrees(self) -> bool:
        return self.comparison is not None and self.comparison.verdict is Verdict.AGREES

    @property
    def summary(self) -> str:
        return self.comparison.summary if self.comparison else f"It cannot load the IR: {self.load_error}"


@dataclass(frozen=True)
class Variant:
    """A row of the table that --int8 prints."""

    name: str
    size: int
    seconds: float
    metric: str
    value: float


@dataclass(frozen=True)
class Verification:
    converter: str
    converted: bool
    comparison: Comparison
    """The result of the plain conversion, or of the IR that was given."""
    given_ir: str | None = None
    child_error: str | None = None
    """The last output of a child process that crashed or ran out of time."""
    cure: Cure | None = None
    attempts: tuple[Attempt, ...] = ()
    unmet_request: str | None = None
    """An IR that was asked for, and could not be proven."""
    precision: PrecisionCheck | None = None
    runtime: RuntimeCheck | None = None
    variants: tuple[Variant, ...] = ()
    dynamic_layers: tuple[str, ...] = ()
    """The kinds of layer that keep free sizes in an IR that was to be static."""
    preprocessing: str = ""
    """The range of the inputs, with its evidence."""

    @property
    def verdict(self) -> Verdict:
        return self.comparison.verdict

    @property
    def agree(self) -> bool | None:
        return {Verdict.AGREES: True, Verdict.DIFFERS: False}.get(self.verdict)

    @property
    def summary(self) -> str:
        return self.comparison.summary

    @property
    def restored_by(self) -> str | None:
        return self.comparison.restored_by

    @property
    def first_divergence(self) -> Divergence | None:
        return self.comparison.first_divergence or (self.precision.first_divergence if self.precision else None)

    @property
    def best_comparison(self) -> Comparison:
        """The comparison of the IR that is handed over: the cured one, if there is one."""
        return self.cure.comparison if self.cure else self.comparison

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.best_comparison.metrics

    def drop_samples(self) -> "Verification":
        """Return it without anything that comes from the user's data."""

        def clean(comparison: Comparison) -> Comparison:
            return replace(comparison, view=None, worst_samples=())

        cure = self.cure and replace(self.cure, comparison=clean(self.cure.comparison))
        return replace(self, comparison=clean(self.comparison), cure=cure, runtime=None)

    @property
    def subject(self) -> str:
        return f"the IR {self.given_ir}" if self.given_ir else f"the conversion by {self.converter}"


@dataclass(frozen=True)
class Trial:
    """A verification, with the files that it made."""

    verification: Verification
    ir: Path | None = None
    """The XML of the IR to hand over. Its other files are in the same folder."""
    has_script: bool = False
    """Whether a convert.py built the IR, and is beside it."""
    log: Path | None = None
    """The converter's output, if the conversion failed."""
    shrunk_graph: tuple[Path, int | None] | None = None
    """For a reproducer: the weightless graph, and the number of nodes with which ovc still fails."""
