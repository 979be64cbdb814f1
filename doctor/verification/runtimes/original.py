"""The requests that either runtime of an original answers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from .records import Interface, Layer, Perturbation, RunReport


class Runnable(Protocol):
    def describe(self) -> Interface: ...

    def list_layers(self) -> list[Layer]:
        """Return the tensors that depend on the input's values, in the order of computation."""

    def infer(self, feeds: str, results: str, perturbation: Perturbation | None, layers: tuple[str, ...]) -> RunReport:
        """Run each feed in turn, from a fresh state. With `layers`, save those in place of the outputs."""


@dataclass(frozen=True)
class DescribeOriginal:
    model: Runnable

    def run(self) -> Interface:
        return self.model.describe()


@dataclass(frozen=True)
class ListOriginalLayers:
    model: Runnable

    def run(self) -> list[Layer]:
        return self.model.list_layers()


@dataclass(frozen=True)
class RunOriginal:
    model: Runnable
    feeds: str
    results: str
    perturbation: Perturbation | None = None
    layers: tuple[str, ...] = ()

    def run(self) -> RunReport:
        return self.model.infer(self.feeds, self.results, self.perturbation, self.layers)
