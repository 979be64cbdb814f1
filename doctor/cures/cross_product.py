"""The cross product of vectors of three."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation


@dataclass(frozen=True)
class LowerCrossProduct(Lowering):
    operations: tuple[str, ...] = ("Cross",)

    def lower(self, operation: Operation) -> Tensor:
        a, b = (tf.unstack(tensor, 3, axis=-1) for tensor in operation.inputs)
        return tf.stack([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]], -1)

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        shape = (None, int(random.integers(1, 5)), 3)
        yield Example(tf.linalg.cross, [shape, shape])
