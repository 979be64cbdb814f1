"""Looks inside the original and the IR, where their outputs show nothing or differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from zoodoctor.cures.core.graphs import strip_calls
from zoodoctor.workers.arrays import Arrays
from zoodoctor.workers.process import WorkerError

from .candidate import Candidate
from .data.samples import Sample
from .divergence import LayerPairs, align_inner, locate_divergence, pair_layers
from .reference import Reference
from .result import Divergence
from .runtimes.openvino import ListIrLayers
from .runtimes.original import ListOriginalLayers
from .runtimes.records import Noise, Perturbation
from .tasks.tensors import EXACT, ROUNDED, TensorResult, compare_tensors, is_saturated

_RELATIVE_NOISE = {Noise.FP32: 2e-5, Noise.FP16_WEIGHTS: 1e-3, Noise.QUANTIZED: 3e-2}
_MOST_ROUNDS = 12
_MOST_AT_ONCE = 16


@dataclass(frozen=True)
class InnerEvidence:
    proven: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    is_constant: bool = False
    """The outputs do not depend on the input's values at all."""


@dataclass
class Inspector:
    reference: Reference
    candidate: Candidate
    noise: Noise

    @cached_property
    def _pairs(self) -> LayerPairs:
        runner = self.reference.runner
        if self.candidate.remainder:
            return LayerPairs({}, {})
        layers = runner.tools.original_worker.submit(ListOriginalLayers(runner.original.runnable))
        try:
            return pair_layers(layers.result(), self.candidate.worker.run(ListIrLayers(str(self.candidate.xml))))
        except WorkerError:
            return LayerPairs({}, {})

    def _fetch(self, samples: Sequence[Sample], names: Sequence[str]) -> tuple[list[Arrays], list[Arrays]] | None:
        runs = (
            self.reference.runner.start(samples, layers=names),
            self.candidate.start(samples, list(dict.fromkeys(self._pairs.partners[name] for name in names))),
        )
        try:
            expected, actual = (run.wait().outputs for run in runs)
        except WorkerError:
            return None
        return (expected, actual) if all(expected) and all(actual) else None

    def find_divergence(self, sample: Sample) -> Divergence | None:
        fetched = self._fetch([sample], list(self._pairs.partners)) if self._pairs.partners else None
        return (
            locate_divergence(self._pairs, fetched[0][0], fetched[1][0], _RELATIVE_NOISE[self.noise])
            if fetched
            else None
        )

    def look_before(self, outputs: Sequence[str]) -> InnerEvidence:
        """Go back from these outputs, until each path reaches a tensor that varies with the input."""
        layers = self._pairs.layers
        ends = [name for name, layer in layers.items() if name in outputs or set(layer.aliases) & set(outputs)]
        if layers and not ends:
            return InnerEvidence(is_constant=True)
        proven: list[str] = []
        seen: set[str] = set()
        for _ in range(_MOST_ROUNDS):
            ends = [name for name in self._pairs.list_nearest(ends) if name not in seen][-_MOST_AT_ONCE:]
            seen.update(ends)
            results = self._compare([name for name in ends if layers[name].is_float])
            if faults := [
                f"{strip_calls(name)} {result.reason}" for name, result in results.items() if not result.agrees
            ]:
                return InnerEvidence(faults=tuple(faults))
            proven += [name for name, result in results.items() if result.is_informative]
            ends = [name for name in ends if name not in proven]
            if not ends:
                break
        return InnerEvidence(tuple(map(strip_calls, proven)))

    def _compare(self, names: Sequence[str]) -> dict[str, TensorResult]:
        samples, results = self.reference.samples, {}
        fetched = self._fetch(samples, names) if names else None
        if fetched is None:
            return {}
        shaken: list[list[Arrays]] = []
        for name in names:
            expected = [call[name] for call in fetched[0]]
            actual = [
                align_inner(call[self._pairs.partners[name]], own)
                for call, own in zip(fetched[1], expected, strict=True)
            ]
            if is_saturated(expected) or any(
                ours.shape != theirs.shape for ours, theirs in zip(expected, actual, strict=True)
            ):
                continue
            results[name] = compare_tensors(expected, actual)
            if not results[name].agrees:
                shaken = shaken or [
                    self.reference.runner.start(samples, Perturbation(self.noise, number), names).wait().outputs
                    for number in range(4)
                ]
                runs = [[call.get(name, own) for call, own in zip(run, expected, strict=True)] for run in shaken]
                results[name] = compare_tensors(
                    expected, actual, EXACT if self.noise is Noise.FP32 else ROUNDED, 0, runs
                )
        return results
