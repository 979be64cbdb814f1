"""The requests that either runtime of an original answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from zoodoctor.workers.arrays import Arrays

from .calls import run_calls
from .records import Interface, IrLayer, Perturbation, RunReport


class Runnable(Protocol):
    def describe(self) -> Interface: ...

    def list_layers(self) -> list[IrLayer]:
        """Return the tensors that depend on the input's values, in the order of computation."""

    def start(self, perturbation: Perturbation | None, layers: tuple[str, ...]) -> Callable[[Arrays], Arrays]:
        """Return a function that runs the model, from a fresh state. With `layers`, it returns those."""


@dataclass(frozen=True)
class DescribeOriginal:
    model: Runnable

    def run(self) -> Interface:
        return self.model.describe()


@dataclass(frozen=True)
class ListOriginalLayers:
    model: Runnable

    def run(self) -> list[IrLayer]:
        return self.model.list_layers()


@dataclass(frozen=True)
class RunOriginal:
    model: Runnable
    feeds: str
    results: str
    perturbation: Perturbation | None = None
    layers: tuple[str, ...] = ()
    digests: bool = False

    def run(self) -> RunReport:
        return run_calls(self.model.start(self.perturbation, self.layers), self.feeds, self.results, self.digests)
