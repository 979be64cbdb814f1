"""Rounding to a quantised grid and back, as quantisation-aware training leaves it in a model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation


@dataclass(frozen=True)
class LowerQuantizeAndDequantize(Lowering):
    operations: tuple[str, ...] = ("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")

    def lower(self, operation: Operation) -> Tensor:
        values, low, high = operation.inputs[:3]
        is_third = operation.type.endswith("V3")
        bits = int(operation.require_constant(3)) if is_third else operation.get("num_bits")
        axis, rank = operation.get("axis"), operation.require_rank(values)
        if not operation.get("range_given"):
            others = [other for other in range(rank) if other != axis]
            low, high = tf.reduce_min(values, others), tf.reduce_max(values, others)
        if axis >= 0:
            low, high = (tf.reshape(limit, [-1] + [1] * (rank - axis - 1)) for limit in (low, high))
        least, most = 0, 2**bits - 1
        if operation.get("signed_input"):
            least, most = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
            if operation.get("narrow_range"):
                least += 1
        from_low = tf.where(least * low > 0, least / low, values.dtype.max)
        from_high = tf.where(most * high > 0, most / high, values.dtype.max)
        scale = tf.minimum(from_low, from_high)
        step = tf.where(from_low < from_high, low / (least or 1), high / most)
        if operation.get("range_given"):
            values = tf.minimum(tf.maximum(values, least * step), most * step)
        if not is_third and operation.get("round_mode") == "HALF_UP":
            return tf.floor(values * scale + 0.5) * step
        return tf.round(values * scale) * step

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        signed, narrow = (random.random(2) < 0.5).tolist()
        quantize = partial(
            tf.quantization.quantize_and_dequantize_v2, num_bits=int(random.integers(3, 9)), narrow_range=narrow
        )
        yield Example(lambda x: quantize(x, -1.5 if signed else 0.0, 1.0, signed, range_given=True), [(None, 9)])
        yield Example(lambda x: quantize(x, [0.0] * 4, [0.0] * 4, axis=1, round_mode="HALF_UP"), [(3, 4, 5)])
