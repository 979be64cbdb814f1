"""Dilation, and erosion, which TensorFlow builds from it: the maximum over shifted copies of the picture."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation
from zoodoctor.cures.core.windows import slice_windows


@dataclass(frozen=True)
class LowerDilation(Lowering):
    operations: tuple[str, ...] = ("Dilation2D",)

    def lower(self, operation: Operation) -> Tensor:
        pictures, kernel = (tf.cast(tensor, tf.float32) for tensor in operation.inputs)
        window = [operation.require_size(kernel, axis) for axis in (0, 1)]
        strides, rates = operation.get("strides")[1:3], operation.get("rates")[1:3]
        result = tf.float32.min
        for position, shifted in slice_windows(
            pictures, window, strides, rates, operation.get("padding"), tf.float32.min
        ):
            result = tf.maximum(result, shifted + kernel[position])
        return result

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        kernel = random.normal(size=(3, int(random.integers(1, 4)), 2)).astype("float32")
        kernel[0, 0, 0] = -np.inf
        strides, rates = ([1, *random.integers(1, 3, 2).tolist(), 1] for _ in range(2))
        yield Example(lambda x: tf.nn.dilation2d(x, kernel, strides, "SAME", "NHWC", [1] * 4), [(1, None, None, 2)])
        yield Example(lambda x: tf.nn.erosion2d(x, kernel, strides, "VALID", "NHWC", rates), [(None, 9, 8, 2)])
