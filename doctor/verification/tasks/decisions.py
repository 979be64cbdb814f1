"""What an application would decide from the outputs, tallied over the user's data: top-1, mAP, or the same decision."""

import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from zoodoctor.base.errors import Refusal
from zoodoctor.measurements.verification import Metric
from zoodoctor.verification.data.samples import Sample
from zoodoctor.workers.arrays import Array, Arrays

from .detections import Detections, Tolerance, match_detections

_SHOWN_SCORE = 0.3
_SAME_BOX = Tolerance(1.0, 0.05, np.inf)


def choose_class_output(outputs: Sequence[Arrays], classes: int | None) -> str | None:
    """Return the output that holds class scores or ids. Without labels, only probabilities and ids count."""

    def rate(name: str) -> int:
        values = outputs[0][name].reshape(-1, *outputs[0][name].shape[-1:])
        if values.dtype.kind not in "fiub" or not values.size:
            return 0
        is_probability = values.dtype.kind == "f" and values.min() >= 0 and values.max() <= 1
        if is_probability and (values.shape[-1] == 1 or np.allclose(values.sum(-1), 1, atol=0.02)):
            return 4
        if values.dtype.kind in "iub":
            return 3
        if classes is None:
            return 0
        return 2 if values.shape[-1] in (classes, classes + 1) else 1

    best = max(outputs[0], key=rate)
    return best if rate(best) else None


def decide(values: Array) -> Array:
    if values.dtype.kind == "b" or (values.dtype.kind in "iu" and values.dtype.itemsize > 1):
        return values.astype(int)
    if values.ndim == 0 or values.shape[-1] == 1:
        is_probability = values.dtype.kind == "f" and bool(((values >= 0) & (values <= 1)).all())
        return (values > {"f": 0.5 if is_probability else 0, "u": 127, "i": 0}[values.dtype.kind]).astype(int)
    return np.asarray(np.where(np.isfinite(values).all(-1), values.argmax(-1), -2))


@dataclass
class Tally:
    """Holds one model's decisions. They are small, so memory hardly grows with the data."""

    same: list[float] = field(default_factory=list)
    """For each sample, the share of its decisions that equal the original's."""
    pairs: list[tuple[int, int, int]] = field(default_factory=list)
    """The label, the original's class and the IR's."""
    boxes: list[tuple[Detections, Detections, Detections]] = field(default_factory=list)

    def add_classes(self, sample: Sample, expected: Array, actual: Array) -> None:
        ours, theirs = decide(expected), decide(actual)
        self.same.append(float(np.mean(ours == theirs)) if ours.shape == theirs.shape else 0.0)
        if sample.label is not None and theirs.size and ours.size <= len(next(iter(sample.feed.values()))):
            self.pairs.append((sample.label, int(ours.flat[0]), int(theirs.flat[0])))

    def add_detections(self, sample: Sample, expected: Detections, actual: Detections) -> None:
        ours, theirs = (Detections(side.boxes, side.scores, side.classes) for side in (expected, actual))
        rows, columns = match_detections(ours, theirs, _SAME_BOX)
        shown = [side.scores >= _SHOWN_SCORE for side in (expected, actual)]
        total = shown[0].sum() + shown[1].sum()
        self.same.append(float((shown[0][rows].sum() + shown[1][columns].sum()) / total) if total else 1.0)
        if sample.boxes is not None:
            size = next((values.shape[1:3] for values in sample.feed.values() if values.ndim == 4), (1, 1))
            frame = np.tile(size, 2) if np.abs(expected.boxes).max(initial=0) > 4 else 1
            truth = Detections(sample.boxes[:, :4], np.ones(len(sample.boxes)), sample.boxes[:, 4])
            ours, theirs = (Detections(side.boxes / frame, side.scores, side.classes) for side in (expected, actual))
            self.boxes.append((truth, ours, theirs))

    def list_metrics(self) -> list[Metric]:
        """Labels may count from another number than the model does. The offset that suits the original is taken."""
        metrics = []
        if self.pairs:
            labels, ours, theirs = np.array(self.pairs).T
            offset = max((0, 1, -1), key=lambda shift: float(np.mean(ours == labels + shift)))
            original, converted = (float(np.mean(side == labels + offset)) for side in (ours, theirs))
            metrics.append(Metric("top-1", original, converted, len(labels)))
        if any(len(truth) for truth, _, _ in self.boxes):
            truths, originals, converteds = zip(*self.boxes, strict=True)
            original, offset = max((_measure_map(truths, originals, shift), -shift) for shift in (0, 1))
            metrics.append(Metric("mAP", original, _measure_map(truths, converteds, -offset), len(truths)))
        return metrics

    def measure_agreement(self) -> Metric:
        return Metric("same decision", 1.0, float(np.mean(self.same)), len(self.same))


def _measure_map(truths: Sequence[Detections], found: Sequence[Detections], offset: int) -> float:
    try:
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    except ImportError:
        raise Refusal('mAP needs pycocotools. In zoodoctor\'s folder, run: pip install ".[all]"') from None

    def build(pictures: Sequence[Detections], shift: int) -> object:
        rows = [
            (number, *row)
            for number, d in enumerate(pictures)
            for row in zip(d.boxes.tolist(), d.scores.tolist(), d.classes.tolist(), strict=True)
        ]
        boxes = [
            {"id": index, "image_id": number, "category_id": int(label) + shift, "score": score, "iscrowd": 0}
            | {"bbox": [left, top, right - left, bottom - top], "area": 1}
            for index, (number, (top, left, bottom, right), score, label) in enumerate(rows, 1)
            if np.isfinite([top, left, bottom, right, score, label]).all()
        ]
        coco, labels = COCO(), {int(label) for truth in truths for label in truth.classes}
        coco.dataset = {
            "images": [{"id": n} for n in range(len(pictures))],
            "categories": [{"id": n} for n in labels],
            "annotations": boxes,
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(build(truths, 0), build(found, offset), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return max(0.0, float(evaluation.stats[0]))
