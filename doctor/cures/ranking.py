"""Operations that compare values with each other, as counts of comparisons."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation


@dataclass(frozen=True)
class LowerRanking(Lowering):
    operations: tuple[str, ...] = ("InTopK", "InTopKV2", "LowerBound", "NthElement", "UpperBound")

    def lower(self, operation: Operation) -> Tensor:
        first, second = operation.inputs[:2]
        if operation.type == "NthElement":
            sign = 1 if operation.get("reverse") else -1
            return sign * tf.reduce_min(tf.math.top_k(sign * first, second + 1).values, -1)
        if operation.type.endswith("Bound"):
            compare = tf.less if operation.type == "LowerBound" else tf.less_equal
            return tf.reduce_sum(tf.cast(compare(first[:, None, :], second[:, :, None]), tf.int32), -1)
        k = operation.inputs[2] if operation.type == "InTopKV2" else operation.get("k")
        is_target = tf.equal(tf.range(tf.shape(first)[1]), tf.cast(second, tf.int32)[:, None])
        own = tf.reduce_sum(tf.where(is_target, first, 0.0), 1, keepdims=True)
        better = tf.reduce_sum(tf.cast(first > own, tf.int32), 1)
        return (
            (better < tf.cast(k, tf.int32)) & tf.reduce_any(is_target, 1) & tf.reduce_all(tf.math.is_finite(first), 1)
        )

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        n, side = int(random.integers(0, 5)), str(random.choice(["left", "right"]))
        yield Example(lambda x: tf.raw_ops.NthElement(input=x, n=n, reverse=side == "left"), [(None, 2, 6)])
        yield Example(lambda x: tf.searchsorted([[-1.0, 0, 0, 2]] * 3, tf.round(x), side), [(3, 7)])
        yield Example(lambda x: tf.math.in_top_k([0, 5, 2, 9], tf.round(x), n + 1), [(4, 6)])
