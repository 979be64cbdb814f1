"""INT8: judges a quantised IR by its decisions, and makes one whose loss is within --max-drop."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from zoodoctor.base import progress
from zoodoctor.base.errors import Refusal
from zoodoctor.base.preprocessing import PREPROCESSINGS
from zoodoctor.base.prose import format_list, join_sentences
from zoodoctor.measurements.verification import Attempt, Comparison, PrecisionCheck, Variant, Verdict
from zoodoctor.models.formats.ir import read_calibrated_range

from .candidate import Candidate
from .data.samples import Sample
from .reference import Reference
from .runtimes.openvino import ListIrLayers
from .runtimes.quantizing import Quantize
from .scoring import Score, score_on_data, split_into_chunks
from .tasks.outputs import measure_error
from .verdict import Judge

_MOST_CALIBRATION_SAMPLES = 300
_LEAST_SAMPLES = 10
_WEIGHTED = ("Convolution", "GroupConvolution", "ConvolutionBackpropData", "MatMul")
_MOST_RANKED = 12


def judge_quantized(
    judge: Judge, candidate: Candidate, reference: Reference
) -> tuple[Comparison, PrecisionCheck | None]:
    """Single values of a good INT8 IR can be far off, so only decisions on real data tell."""
    comparison = Comparison(Verdict.INCONCLUSIVE, "", binding=candidate.binding.describe())
    calibrated = read_calibrated_range(candidate.xml)
    calibration = f"It was calibrated for inputs from {calibrated[0]:.3g} to {calibrated[1]:.3g}." if calibrated else ""
    if candidate.binding.faults:
        summary = f"{format_list(candidate.binding.faults).capitalize()}."
        return replace(comparison, verdict=Verdict.DIFFERS, summary=summary), None
    if judge.inputs.dataset is None:
        summary = (
            "The IR is INT8. Its values differ from the original's by design, "
            "and only real data can show whether its decisions do."
        )
        summary = join_sentences(summary, calibration)
        return replace(comparison, summary=summary, remedy="Give labelled samples with --data."), None
    score = judge.score(candidate, reference)
    verdict, max_drop = score.judge(judge.verifying.max_drop), judge.verifying.max_drop
    comparison = replace(
        comparison,
        verdict=verdict,
        summary=f"The IR is INT8, and was judged by its decisions: {format_list(score.metrics)}.",
        remedy="Give samples with labels: changed decisions may be better or worse.",
        tolerances=f"It may lose {max_drop:g} percentage points (--max-drop).",
        metrics=score.metrics,
        worst_samples=score.worst_samples,
    )
    if verdict is not Verdict.DIFFERS:
        return comparison, None
    cause = _explain_calibration(calibrated, candidate, reference, judge)
    return comparison, PrecisionCheck("CPU", "int8", False, True, comparison.summary, cause=cause)


def _explain_calibration(
    calibrated: tuple[float, float] | None, candidate: Candidate, reference: Reference, judge: Judge
) -> str:
    own = [sample for sample in reference.samples if not sample.is_generated]
    form = candidate.binding.picture
    if calibrated is None or not own or (form and form.preprocessing) or judge.inputs.is_range_assumed:
        return ""
    values = [next(iter(sample.feed.values())) for sample in own]
    low = min(float(part.min()) for part in values)
    high = max(float(part.max()) for part in values)
    if own[0].preprocessing in PREPROCESSINGS:
        low, high = PREPROCESSINGS[own[0].preprocessing].limits
    is_clipped = calibrated[1] < low + 0.6 * (high - low) or calibrated[0] > low + 0.4 * (high - low)
    if not is_clipped and calibrated[1] - calibrated[0] < 8 * (high - low):
        return ""
    return (
        f"It was calibrated on inputs from {calibrated[0]:.3g} to {calibrated[1]:.3g}, "
        f"and the model's inputs run from {low:.3g} to {high:.3g}"
    )


@dataclass(frozen=True)
class Quantization:
    candidate: Candidate
    comparison: Comparison
    step: str
    variants: tuple[Variant, ...]


@dataclass
class Quantizer:
    judge: Judge
    source: Candidate
    reference: Reference
    attempts: list[Attempt]

    def __post_init__(self) -> None:
        dataset = self.judge.inputs.dataset
        assert dataset is not None
        if self.judge.inputs.is_range_assumed:
            raise Refusal("--int8 would calibrate on a guess of the model's input range. Name it with --preprocess.")
        if dataset.count < _LEAST_SAMPLES:
            raise Refusal(
                f"--int8 needs at least {_LEAST_SAMPLES} samples: some to calibrate on, and others to measure on."
            )
        count = min(_MOST_CALIBRATION_SAMPLES, dataset.count // 3)
        self._calibrating = set(random.Random(0).sample(range(dataset.count), count))
        self._keeps_extremes = False
        self._measured_count, self._classes = dataset.count - count, dataset.classes
        feeds = (
            [self.source.binding.make_feed(sample) for sample in chunk] for chunk in split_into_chunks(self._read(True))
        )
        self._files = tuple(self.source.tools.stage_feeds(chunk)[0] for chunk in feeds)

    def _read(self, is_calibration: bool) -> Iterator[Sample]:
        samples = enumerate(self.judge.read_data(self.reference.generator))
        return (sample for index, sample in samples if (index in self._calibrating) == is_calibration)

    def _score(self, candidate: Candidate) -> Score:
        embeds = self.judge.verifying.embed_image
        return score_on_data(self.reference, candidate, self._read(False), self._measured_count, self._classes, embeds)

    def _quantize(self, kept_float: list[str], count: int) -> Candidate:
        tools = self.source.tools
        xml = tools.make_folder() / "model.xml"
        tools.converter_worker.run(
            Quantize(
                str(self.source.in_fp32.xml), self._files, count, tuple(kept_float), str(xml), self._keeps_extremes
            )
        )
        return replace(self.source, xml=xml)

    def quantize(self, original_size: int) -> Quantization:
        """Keep ever more of the costliest layers in floating point, until the loss is small enough."""
        max_drop, kept = self.judge.verifying.max_drop, 0
        ranking: list[list[str]] = []
        while True:
            progress.announce("Quantising to INT8")
            candidate = self._quantize([name for group in ranking[:kept] for name in group], len(self._calibrating))
            score = self._score(candidate)
            step = "quantise it to INT8 over the full ranges" if self._keeps_extremes else "quantise it to INT8"
            if kept:
                step += f", but for {format_list(group[0] for group in ranking[:kept])}"
            self.attempts.append(Attempt((step,), f"{format_list(score.metrics)}."))
            if score.judge(max_drop) is Verdict.AGREES:
                break
            if not self._keeps_extremes:
                self._keeps_extremes = True
                continue
            ranking = ranking or self._rank_layers()
            if kept >= len(ranking) - 1:
                break
            kept = min(max(1, 2 * kept), len(ranking) - 1)
        summary = (
            f"Calibrated on {len(self._calibrating)} samples, and measured on others: {format_list(score.metrics)}."
        )
        comparison = Comparison(
            score.judge(max_drop), summary, metrics=score.metrics, worst_samples=score.worst_samples
        )
        before = self._score(self.source)
        variants = (
            Variant("original", original_size, score.seconds[0], score.metrics[0].name, score.metrics[0].original),
            _describe_variant("FP16" if self.source.binding.ir.has_fp16_weights else "FP32", self.source.xml, before),
            _describe_variant("INT8", candidate.xml, score),
        )
        return Quantization(candidate, comparison, step, variants)

    def _rank_layers(self) -> list[list[str]]:
        """Rank runs of layers by how much closer the outputs come when that run alone stays in floating point."""
        exact = self.source.in_fp32
        groups: list[list[str]] = []
        for layer in exact.worker.run(ListIrLayers(str(exact.xml))):
            if layer.operation in _WEIGHTED or (not groups and layer.operation != "Parameter"):
                groups.append([])
            if groups:
                groups[-1].append(layer.name)
        length = math.ceil(len(groups) / _MOST_RANKED)
        groups = [
            [name for group in groups[start : start + length] for name in group]
            for start in range(0, len(groups), length or 1)
        ]
        samples, detections = list(islice(self._read(True), 32)), self.reference.detections
        expected = self.reference.runner.start(samples).wait().outputs

        def measure_cost(index: int) -> float:
            progress.announce("Finding the layers that INT8 harms most", index, len(groups))
            trial = self._quantize(groups[index], len(samples))
            actual = trial.collect(trial.start(samples), expected, detections).outputs
            return float(np.mean([measure_error(*pair, detections) for pair in zip(expected, actual, strict=True)]))

        return [groups[index] for index in sorted(range(len(groups)), key=measure_cost)]


def _describe_variant(name: str, xml: Path, score: Score) -> Variant:
    size = xml.stat().st_size + xml.with_suffix(".bin").stat().st_size
    return Variant(name, size, score.seconds[1], score.metrics[0].name, score.metrics[0].converted)
