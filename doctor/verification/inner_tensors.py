"""Looks inside the original and the IR, where their outputs show nothing or differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from zoodoctor.cures.core.graphs import strip_calls
from zoodoctor.measurements.verification import Divergence
from zoodoctor.workers.arrays import Arrays
from zoodoctor.workers.process import WorkerError

from .candidate import Candidate
from .data.samples import Sample
from .divergence import Counterpart, find_counterparts, locate_divergence
from .reference import Reference
from .runtimes.openvino import ListIrLayers
from .runtimes.original import ListOriginalLayers
from .runtimes.records import IrLayer, Noise, Perturbation
from .tasks.tensors import EXACT, ROUNDED, TensorResult, compare_tensors, is_saturated

_RELATIVE_NOISE = {Noise.FP32: 1e-4, Noise.FP16_WEIGHTS: 3e-3, Noise.QUANTIZED: 5e-2}
_MOST_LAYERS = 4000
_MOST_ROUNDS = 40
_MOST_AT_ONCE = 16
_WEIGHTED = (
    "Conv2D",
    "Conv3D",
    "Convolution",
    "GroupConv",
    "Depthwise",
    "MatMul",
    "BatchMatMul",
    "Einsum",
    "CONV",
    "DEPTHWISE",
    "FULLY",
    "BATCH_MATMUL",
)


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
    def _layers(self) -> dict[str, IrLayer]:
        runner = self.reference.runner
        try:
            return {
                layer.name: layer
                for layer in runner.tools.original_worker.run(ListOriginalLayers(runner.original.runnable))
            }
        except WorkerError:
            return {}

    @cached_property
    def _ir_layers(self) -> list[IrLayer]:
        return self.candidate.worker.run(ListIrLayers(str(self.candidate.xml)))

    def name_in_original(self, sample: Sample) -> dict[str, str]:
        """Return the original's name for the IR's layers, which the converter often only numbers."""
        found = reversed(self._digest(sample)[1].items())
        return {
            strip_calls(partner.name): strip_calls(name)
            for name, partner in found
            if partner.error < _RELATIVE_NOISE[self.noise]
        }

    def _list_folded(self, counterparts: dict[str, Counterpart]) -> set[str]:
        """Return scalings and paddings that the converter folded into the weighted layer after them."""
        ir_feeding = _list_weighted_inputs(self._ir_layers)
        skipping = {name for name, partner in counterparts.items() if partner.name in ir_feeding}
        layers = (self._layers[name] for name in _list_weighted_inputs(self._layers.values()))
        foldable = (layer for layer in layers if layer.operation.lower() in ("mul", "realdiv", "pad"))
        return {layer.name for layer in foldable if skipping.issuperset(layer.inputs)}

    def _digest(self, sample: Sample) -> tuple[Arrays, dict[str, Counterpart]]:
        names = [name for name, layer in self._layers.items() if layer.can_be_read][:_MOST_LAYERS]
        if not names or self.candidate.remainder:
            return {}, {}
        try:
            ir_names = [layer.name for layer in self._ir_layers if layer.can_be_read]
            runs = (
                self.reference.runner.start([sample], None, names, True),
                self.candidate.start([sample], ir_names, True),
            )
            expected, actual = (run.wait().outputs[0] for run in runs)
        except WorkerError:
            return {}, {}
        return expected, find_counterparts(expected, actual) if actual else {}

    def find_divergence(self, sample: Sample) -> Divergence | None:
        digests, counterparts = self._digest(sample)
        errors = {
            name: found.error for name, found in counterparts.items() if self._layers[name].operation != "Placeholder"
        }
        if errors:
            errors = {name: errors[name] for name in errors.keys() - self._list_folded(counterparts)}
        first = locate_divergence(self._layers, errors, _RELATIVE_NOISE[self.noise])
        for name, layer in self._layers.items():
            error = errors.get(name, 0)
            if first and not layer.is_float and error > 0 and np.abs(digests[name]).max() >= 2**31:
                why = "Its int64 values pass 32 bits, in which OpenVINO computes them."
                return Divergence(
                    strip_calls(name), layer.operation, error, why, errors=first.errors, is_integer_overflow=True
                )
        return first

    def look_before(self, outputs: Sequence[str]) -> InnerEvidence:
        """Go back from these outputs, until each path reaches a tensor that both have and that varies."""
        layers = self._layers
        ends = [name for name, layer in layers.items() if name in outputs or set(layer.aliases) & set(outputs)]
        if layers and not ends:
            return InnerEvidence(is_constant=True)
        samples = self.reference.samples
        counterparts = self._digest(samples[0])[1]
        if not counterparts:
            return InnerEvidence()
        limit = 0.5 if self.noise is Noise.QUANTIZED else 0.05
        proven, seen = [], set(ends)
        for _ in range(_MOST_ROUNDS):
            sources = [source for name in ends for source in layers[name].inputs if source not in seen]
            ends = [name for name in dict.fromkeys(sources) if layers[name].operation != "Placeholder"]
            seen.update(ends)
            visible = [name for name in ends if name in counterparts and layers[name].is_float]
            results = self._compare(
                {name: counterparts[name] for name in visible[-_MOST_AT_ONCE:] if counterparts[name].error < limit}
            )
            proven += [name for name, result in results.items() if result.agrees and result.is_informative]
            # What follows a weighted layer may be fused into it, but one of those tensors is in every right IR.
            matched = [name for name in seen if name in counterparts and counterparts[name].error < limit / 10]
            explained = {source for name in matched for source in layers[name].inputs}
            explained |= {name for name, result in results.items() if result.agrees}
            faults = [
                f"{strip_calls(name)} {results[name].reason if name in results else 'has no counterpart in the IR'}"
                for name in visible
                if layers[name].operation.startswith(_WEIGHTED) and name not in explained
            ]
            if faults:
                return InnerEvidence(faults=tuple(faults))
            ends = [name for name in ends if name not in proven]
            if not ends:
                break
        return InnerEvidence(tuple(map(strip_calls, proven)))

    def _compare(self, pairs: dict[str, Counterpart]) -> dict[str, TensorResult]:
        samples, names, runner = self.reference.samples, list(pairs), self.reference.runner
        if not pairs:
            return {}
        runs = (
            runner.start(samples, None, names),
            self.candidate.start(samples, list(dict.fromkeys(one.name for one in pairs.values()))),
        )
        ours, theirs = (run.wait().outputs for run in runs)
        if not all(ours) or not all(theirs):
            return {}
        results = {}
        shaken: list[list[Arrays]] = []
        for name, partner in pairs.items():
            expected = [call[name] for call in ours]
            actual = [call[partner.name] for call in theirs]
            if any(own.size != other.size for own, other in zip(expected, actual, strict=True)):
                continue
            actual = [np.moveaxis(values, 1, -1) if partner.is_moved else values for values in actual]
            actual = [values.reshape(own.shape) for values, own in zip(actual, expected, strict=True)]
            result = compare_tensors(expected, actual)
            if not result.agrees:
                shaken = shaken or [
                    runner.start(samples, Perturbation(self.noise, n), names).wait().outputs for n in range(4)
                ]
                rivals = [[call.get(name, own) for call, own in zip(run, expected, strict=True)] for run in shaken]
                result = compare_tensors(
                    expected, actual, EXACT if self.noise is Noise.FP32 else ROUNDED, self._layers[name].step, rivals
                )
            results[name] = replace(result, is_informative=result.is_informative and not is_saturated(expected))
        return results


def _list_weighted_inputs(layers: Iterable[IrLayer]) -> set[str]:
    return {source for layer in layers if layer.operation.startswith(_WEIGHTED) for source in layer.inputs}
