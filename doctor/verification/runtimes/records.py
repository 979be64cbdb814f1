"""What the runtimes report. A worker of any Python from 3.7 on may import this."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True)
class PortSpec:
    names: tuple[str, ...]
    """The first is the one that users know."""
    dtype: str
    shape: tuple[int, ...] | None
    """-1 stands for a free size."""
    step: float = 0
    """The distance between two values of a quantised tensor."""

    @property
    def name(self) -> str:
        return self.names[0]


@dataclass(frozen=True)
class IrLayer:
    name: str
    operation: str
    inputs: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    is_float: bool = True
    largest_weight: float = 0
    can_be_read: bool = True
    """It holds numbers, and lies outside loops and branches."""
    step: float = 0


@dataclass(frozen=True)
class Interface:
    inputs: tuple[PortSpec, ...]
    outputs: tuple[PortSpec, ...]
    is_quantized: bool = False
    has_fp16_weights: bool = False
    reverses_channels: bool = False
    has_state: bool = False
    words: tuple[bytes, ...] = ()
    ids: tuple[int, ...] = ()
    """Some keys of its lookup tables. Other inputs would all be unknown to it."""
    dynamic_layers: tuple[str, ...] = ()
    """The kinds of layer at which a size that is not fixed first appears."""
    stand_ins: tuple[str, ...] = ()
    """Operators that the original's runtime lacks, and that were computed outside it."""

    @property
    def is_static(self) -> bool:
        return not self.dynamic_layers


@dataclass(frozen=True)
class RunReport:
    errors: tuple[str | None, ...]
    """For each call, why it failed."""
    seconds: float
    """The time of the fastest call."""
    precision: str = "f32"


class Noise(Enum):
    """How hard the original is shaken, to learn how far rounding alone moves its outputs."""

    FP32 = 2.0**-22
    LONG_SUMS = 2.0**-19
    """Kernels add in other orders, and place the samples of a resize a little differently."""
    NEAR_TIES = 2.0**-16
    FP16_WEIGHTS = 2.0**-11
    QUANTIZED = 2.0**-9


@dataclass(frozen=True)
class Perturbation:
    noise: Noise
    number: int
    """An even number and the next one push in opposite directions."""
