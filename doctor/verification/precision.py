"""Runs an IR at the precision of its target device, or simulates that, and finds the layers that need FP32."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoodoctor.base import progress
from zoodoctor.base.prose import format_list, join_sentences
from zoodoctor.cures.core.graphs import strip_calls
from zoodoctor.cures.core.plan import FP16_LARGEST
from zoodoctor.measurements.verification import Divergence, PrecisionCheck, Verdict
from zoodoctor.workers.arrays import Arrays
from zoodoctor.workers.process import WorkerError

from .candidate import Candidate
from .data.samples import Sample
from .divergence import locate_divergence
from .inner_tensors import Inspector
from .reference import Reference
from .runtimes.openvino import ListDevices, ListIrLayers, Target
from .runtimes.records import Noise
from .tasks.outputs import measure_error, measure_losses
from .tasks.tensors import measure_relative_error
from .verdict import Judge, is_lost_throughout

_LIMIT = 0.1
_ROUNDING = {"f32": 1e-6, "f16": 2e-3, "bf16": 1.5e-2}
_SMALLEST_NORMAL = 2.0**-14
_DEVICE_PRECISIONS = {"CPU": "f32", "GPU": "f16", "NPU": "f16"}


@dataclass(frozen=True)
class PrecisionResult:
    check: PrecisionCheck
    fragile_layers: tuple[str, ...] = ()


def choose_target(judge: Judge, candidate: Candidate, reference: Reference) -> Target | None:
    """Use the device if it is here and really runs at that precision. Return None for FP32 on the CPU."""
    device = judge.verifying.device or "CPU"
    target = Target(device, judge.verifying.precision or _DEVICE_PRECISIONS[device])
    if target == Target() or candidate.remainder:
        return None
    if any(name.partition(".")[0] == device for name in candidate.worker.run(ListDevices())):
        report = replace(candidate, target=target).start(reference.samples[:1]).wait().report
        if report.precision == target.precision:
            return target
    return replace(target, is_simulated=True)


def check_precision(judge: Judge, candidate: Candidate, reference: Reference, target: Target) -> PrecisionResult:
    progress.announce(f"Running the IR in {target.precision}")
    on_device = replace(candidate, target=target)
    detections = reference.detections
    samples = reference.samples
    exact, rounded = (one.collect(one.start(samples), reference.outputs, detections) for one in (candidate, on_device))
    where = f"In {target.precision} on the {target.device}"
    if target.is_simulated:
        where = f"In simulated {target.precision}, since no {target.device} here computes in it"
    check = PrecisionCheck(target.device, str(target.precision), target.is_simulated, True, "")
    if error := next(filter(None, rounded.report.errors), None):
        return PrecisionResult(replace(check, summary=f"{where}, the IR fails: {error}"))
    losses = measure_losses(exact.outputs, rounded.outputs, detections, _LIMIT)
    errors = [measure_error(*pair, detections) for pair in zip(exact.outputs, rounded.outputs, strict=True)]
    is_lost, typical = is_lost_throughout(reference, losses), float(np.median(errors))
    measured = (
        "are no longer finite" if typical >= 1e3 else f"are typically off by {typical:.2%} of their largest value"
    )
    summary = f"{where}, the outputs {measured}."
    if judge.inputs.dataset:
        score = judge.score(on_device, reference)
        is_lost = score.judge(judge.verifying.max_drop) is Verdict.DIFFERS
        summary = join_sentences(summary, f"On your data: {format_list(score.metrics)}.")
    check = replace(check, is_lost=is_lost, summary=summary)
    if not is_lost:
        return PrecisionResult(check)
    worst = samples[next((index for index, loss in enumerate(losses) if loss), int(np.argmax(errors)))]
    first, fragile = _find_fragile_layers(candidate, on_device, worst, samples)
    if first:
        names = Inspector(reference, candidate, Noise.FP16_WEIGHTS).name_in_original(worst)
        first = replace(
            first,
            tensor=names.get(first.tensor, first.tensor),
            inputs=tuple(names.get(name, name) for name in first.inputs),
            readers=tuple(names.get(name, name) for name in first.readers),
            errors=tuple((names.get(name, name), error) for name, error in first.errors),
        )
    return PrecisionResult(replace(check, first_divergence=first), fragile)


def _find_fragile_layers(
    candidate: Candidate, on_device: Candidate, worst: Sample, samples: Sequence[Sample]
) -> tuple[Divergence | None, tuple[str, ...]]:
    """Return the first layer that fails, and all whose values the format cannot hold, with those that read them."""
    layers = {layer.name: layer for layer in candidate.worker.run(ListIrLayers(str(candidate.xml)))}
    names = [name for name, layer in layers.items() if layer.is_float]
    try:
        exact, rounded = (one.start([worst], names).wait().outputs[0] for one in (candidate, on_device))
    except WorkerError:
        return None, ()
    precision = str(on_device.target.precision)
    errors = {name: measure_relative_error(values, rounded[name]) for name, values in exact.items() if name in rounded}
    first = locate_divergence(layers, errors, _ROUNDING[precision])
    if first is None:
        return None, ()
    fragile = [name for name in names if strip_calls(name) == first.tensor]
    sizes = _measure_sizes(exact)
    if precision == "f16":
        if sizes[fragile[0]] > FP16_LARGEST:
            first = replace(first, why=f"Its values reach {sizes[fragile[0]]:,.0f}, and FP16 ends at {FP16_LARGEST:,}.")
        elif sizes[fragile[0]] < _SMALLEST_NORMAL:
            first = replace(
                first, why=f"Its values are below {sizes[fragile[0]]:.1e}, where FP16 has few digits or none."
            )
        for sample in samples:
            sizes = _measure_sizes(candidate.start([sample], names).wait().outputs[0])
            fragile += [name for name, size in sizes.items() if size > FP16_LARGEST / 2 or 0 < size < _SMALLEST_NORMAL]
    if not first.why or measure_relative_error(exact[fragile[0]], rounded[fragile[0]]) < 1e3:
        # The signal is lost where two rounded values nearly cancel, so what feeds that layer must be exact too.
        fragile += layers[fragile[0]].inputs
    readers = [name for name, layer in layers.items() if set(layer.inputs) & set(fragile)]
    return first, tuple(dict.fromkeys(layers[name].aliases[0] for name in fragile + readers))


def _measure_sizes(tensors: Arrays) -> dict[str, float]:
    return {name: float(np.abs(values[np.isfinite(values)]).max(initial=0)) for name, values in tensors.items()}
