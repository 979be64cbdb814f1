"""CombinedNonMaxSuppression, from OpenVINO's own operations, which suppress every class of every picture at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from zoodoctor.cures.core.building import (
    count_up_to,
    get_size,
    join_sizes,
    reshape_to,
    suppress_overlaps,
    take_at,
    transpose_to,
)
from zoodoctor.cures.core.libraries import Tensor, np, ops, tf
from zoodoctor.cures.core.lowering import Example
from zoodoctor.cures.core.plan import Step, Work


@dataclass(frozen=True)
class TranslateCombinedSuppression(Step):
    operations: tuple[str, ...] = ("CombinedNonMaxSuppression",)

    def apply(self, work: Work) -> None:
        work.translations["CombinedNonMaxSuppression"] = _translate_combined_suppression

    def describe(self) -> str:
        return "translate CombinedNonMaxSuppression"

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        def suppress(settings: Sequence[Any], corners: Tensor, scores: Tensor) -> Any:
            boxes = tf.concat([tf.sigmoid(corners), tf.sigmoid(corners) + 0.4], -1)
            return tf.image.combined_non_max_suppression(boxes, tf.sigmoid(scores), *settings)

        for classes, settings in ((1, (4, int(random.integers(3, 40)), 0.3, 0.6)), (3, (2, 9, 0.5, 0.1, True, False))):
            yield Example(partial(suppress, settings), [(None, 30, classes, 2), (None, 30, 3)])


def _translate_combined_suppression(node: Any) -> list[Tensor]:
    boxes, scores, each, total, overlap, least = (node.get_input(index) for index in range(6))
    batch, count, classes = (get_size(scores, axis) for axis in range(3))
    each, total = (reshape_to(ops.convert(limit, "i64"), 1) for limit in (each, total))
    if node.get_attribute("pad_per_class", False):
        total = ops.minimum(total, ops.multiply(each, classes))
    # Every class of every picture is suppressed by itself, as one entry of a larger batch.
    boxes = ops.broadcast(transpose_to(boxes, 0, 2, 1, 3), join_sizes(batch, classes, count, 4))
    scores = ops.reshape(transpose_to(scores, 0, 2, 1), join_sizes(-1, 1, count), False)
    places, score = suppress_overlaps(ops.reshape(boxes, join_sizes(-1, count, 4), False), scores, each, overlap, least)
    entry, box, nothing = take_at(places, 0, 1), take_at(places, 2, 1), np.float32(-60000)
    # Each picture takes its best from a row of all that were kept, padded to the total.
    is_own = ops.equal(ops.unsqueeze(count_up_to(batch), 1), ops.divide(entry, classes))
    rows = ops.concat([ops.select(is_own, score, nothing), ops.broadcast(nothing, join_sizes(batch, total))], 1)
    best = ops.topk(rows, ops.squeeze(total, 0), 1, "max", "value", "i64")
    real = ops.convert(ops.greater(best.output(0), nothing), "f32")

    def take_best(values: Tensor) -> Tensor:
        return take_at(ops.concat([values, ops.broadcast(np.int64(0), total)], 0), best.output(1))

    corners = take_at(reshape_to(boxes, -1, 4), take_best(ops.add(ops.multiply(entry, count), box)))
    if node.get_attribute("clip_boxes", True):
        corners = ops.clamp(corners, 0.0, 1.0)
    results = (
        ops.multiply(corners, ops.unsqueeze(real, 2)),
        ops.multiply(best.output(0), real),
        ops.multiply(ops.convert(take_best(ops.mod(entry, classes)), "f32"), real),
        ops.convert(ops.reduce_sum(real, 1), "i32"),
    )
    return [result.output(0) for result in results]
