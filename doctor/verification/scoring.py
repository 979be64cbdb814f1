"""Runs the original and an IR over the user's data, a few samples at a time, and tallies their decisions."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from zoodoctor.base import progress
from zoodoctor.base.errors import Refusal
from zoodoctor.measurements.verification import Metric, Verdict, WorstSample
from zoodoctor.workers.arrays import Arrays

from .candidate import Candidate
from .data.pictures import encode_preview
from .data.samples import Sample
from .reference import Reference
from .tasks.decisions import Tally, choose_class_output
from .tasks.detections import read_detections
from .tasks.outputs import measure_error

_CHUNK_BYTES = 4 << 20
_CHUNK_SAMPLES = 64
_WORST_SHOWN = 6
_CLOSE = 0.05
"""Where outputs hold no decision, one counts as the same if it is within this share of its largest value."""
_LEAST_AGREEMENT = 0.8


@dataclass(frozen=True)
class Score:
    metrics: tuple[Metric, ...]
    """The accuracy if there are labels, and otherwise the agreement."""
    agreement: Metric
    worst_samples: tuple[WorstSample, ...]
    seconds: tuple[float, float]
    """The time of the fastest call of the original, and of the IR."""

    def judge(self, max_drop: float) -> Verdict:
        """Without labels, changed decisions only bound the loss: some of them may have changed for the better."""
        agreement = self.agreement
        if self.metrics[0] is not agreement:
            is_lost = self.metrics[0].drop > max_drop or agreement.converted < _LEAST_AGREEMENT
            return Verdict.DIFFERS if is_lost else Verdict.AGREES
        if agreement.drop <= max_drop:
            return Verdict.AGREES
        is_lost = agreement.drop > max(5 * max_drop, 5, 100 / agreement.samples)
        return Verdict.DIFFERS if is_lost else Verdict.INCONCLUSIVE


def split_into_chunks(samples: Iterable[Sample]) -> Iterator[list[Sample]]:
    chunk: list[Sample] = []
    for sample in samples:
        chunk.append(sample)
        size = len(chunk) * sum(values.nbytes for values in sample.feed.values())
        if len(chunk) >= _CHUNK_SAMPLES or size > _CHUNK_BYTES:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def score_on_data(
    reference: Reference,
    candidate: Candidate,
    samples: Iterable[Sample],
    count: int,
    classes: int | None,
    embeds_pictures: bool = False,
) -> Score:
    tally, detections = Tally(), reference.detections
    class_output = None if detections else choose_class_output(reference.outputs, classes)
    worst: list[tuple[bool, float, int, Sample]] = []
    seconds = (float("inf"), float("inf"))

    def add(sample: Sample, expected: Arrays, actual: Arrays) -> float:
        error = measure_error(expected, actual, detections) if actual else 1.0
        if not actual:
            tally.same.append(0.0)
        elif detections:
            tally.add_detections(sample, *(read_detections(side, detections)[0] for side in (expected, actual)))
        elif class_output in actual:
            tally.add_classes(sample, expected[class_output], actual[class_output])
        else:
            tally.same.append(float(error <= _CLOSE))
        return error

    for chunk in split_into_chunks(samples):
        progress.announce("Comparing on your data", len(tally.same), count)
        runs = reference.runner.start(chunk), candidate.start(chunk)
        expected, report = runs[0].wait()
        if rejected := [(sample, error) for sample, error in zip(chunk, report.errors, strict=True) if error]:
            raise Refusal(f"The original does not take {rejected[0][0].name} of --data: {rejected[0][1]}")
        actual, ir_report = candidate.collect(runs[1], expected, detections)
        seconds = min(seconds[0], report.seconds), min(seconds[1], ir_report.seconds)
        for sample, wanted, got in zip(chunk, expected, actual, strict=True):
            error = add(sample, wanted, got)
            worst.append((tally.same[-1] < 0.9, error, -len(tally.same), replace(sample, feed={})))
        worst = heapq.nlargest(_WORST_SHOWN, worst, key=lambda entry: entry[:3])
    shown = []
    for is_changed, error, _, sample in worst:
        picture = encode_preview(sample.pixels[0], 160) if embeds_pictures and sample.pixels is not None else None
        shown.append(WorstSample(sample.name, error, not is_changed, picture))
    agreement = tally.measure_agreement()
    return Score(tuple(tally.list_metrics()) or (agreement,), agreement, tuple(shown), seconds)
