"""The scaled modified Bessel functions, by their integral for small arguments and their expansion for large ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation

_LARGE = 50.0
_POINTS = 32
"""The midpoint rule with this many points is exact to FP32 for arguments up to _LARGE."""


@dataclass(frozen=True)
class LowerBessel(Lowering):
    operations: tuple[str, ...] = ("BesselI0", "BesselI0e", "BesselI1", "BesselI1e")

    def lower(self, operation: Operation) -> Tensor:
        x, order = tf.cast(operation.inputs[0], tf.float32), 1 if "1" in operation.type else 0
        size, angles = tf.abs(x), (np.arange(_POINTS) + 0.5) * np.pi / _POINTS
        terms = tf.exp(size[..., None] * np.float32(np.cos(angles) - 1)) * np.float32(np.sin(angles) ** (2 * order))
        near = tf.reduce_mean(terms, -1) * (size if order else 1)
        step, shift = 1 / (8 * tf.maximum(size, _LARGE)), 4 * order
        series = 1 - (shift - 1) * step * (1 - (shift - 9) * step / 2 * (1 - (shift - 25) * step / 3))
        value = tf.where(size < _LARGE, near, series * tf.sqrt(step * (4 / np.pi)))
        if not operation.type.endswith("e"):
            value *= tf.exp(size)
        return tf.where(x < 0, -value, value) if order else value

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        scale, special = float(random.choice([1, 60])), tf.math.special
        yield Example(lambda x: (special.bessel_i0e(x * scale), special.bessel_i1e(x * 60)), [(None, 20)])
        yield Example(lambda x: (special.bessel_i0(x), special.bessel_i1(x)), [(3, 5)])
