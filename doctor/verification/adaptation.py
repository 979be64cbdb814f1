"""Finds out whether an IR that differs takes its picture in another channel order or range than the original."""

from dataclasses import dataclass, replace
from itertools import product

from zoodoctor.base.preprocessing import PREPROCESSINGS

from .binding import PictureForm
from .candidate import Candidate
from .reference import Reference
from .tasks.outputs import compare_approximately, measure_error

_CLOSE = 0.15
_RAW = "0..255"


@dataclass(frozen=True)
class Adaptation:
    form: PictureForm
    original_range: str | None
    """Where the IR scales by itself: what it makes of the pixels."""


def find_adaptation(reference: Reference, candidate: Candidate) -> Adaptation | None:
    """Return the form under which the two come closest. The full comparison then decides whether it holds."""
    form = candidate.binding.picture
    generator = reference.generator
    detections = reference.detections
    if form is None or generator.picture is None or candidate.remainder:
        return None
    takes_floats = generator.picture.port.dtype.startswith("float")
    names = [name for name, steps in PREPROCESSINGS.items() if takes_floats or name == _RAW]
    samples = {name: [generator.make_sample(seed, name) for seed in (1, 2)] for name in names}
    outputs = reference.runner.start([sample for name in names for sample in samples[name]]).wait().outputs
    if not all(outputs):
        return None
    expected = {name: outputs[2 * index : 2 * index + 2] for index, name in enumerate(names)}
    usual = generator.preprocessing or "0..1"
    usual = usual if usual in names else _RAW
    errors = {}
    for is_bgr, fed in product((False, True), (None, _RAW)):
        trial = replace(
            candidate, binding=replace(candidate.binding, picture=replace(form, is_bgr=is_bgr, preprocessing=fed))
        )
        actual = trial.collect(trial.start(samples[usual]), expected[usual], detections).outputs
        if not all(actual) or trial.binding.picture is None:
            continue
        for name in names if fed else [usual]:
            if detections:
                result = compare_approximately(expected[name], actual, detections, 1)
                error = 1 - result.matched / max(1, result.compared)
                error = error if error > 0.3 else error / 3
            else:
                error = max(measure_error(*pair, None) for pair in zip(expected[name], actual, strict=True))
            is_scaled = fed is not None and name != _RAW
            if fed is None or is_scaled or not generator.preprocessing:
                errors[
                    Adaptation(
                        replace(form, is_bgr=is_bgr, preprocessing=fed if is_scaled else None),
                        name if is_scaled else None,
                    )
                ] = error
    best = min(errors, key=lambda adaptation: errors[adaptation], default=None)
    return best if best and errors[best] < _CLOSE and best.form != form else None
