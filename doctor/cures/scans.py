"""Running products and log-sum-exps. Each round combines values twice as far apart, so few rounds are needed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation

_ROUNDS_FOR_A_FREE_LENGTH = 24


@dataclass(frozen=True)
class LowerScans(Lowering):
    operations: tuple[str, ...] = ("Cumprod", "CumulativeLogsumexp")

    def lower(self, operation: Operation) -> Tensor:
        values = operation.inputs[0]
        axis = int(operation.require_constant(1)) % operation.require_rank(values)
        combine, neutral = (tf.multiply, 1) if operation.type == "Cumprod" else (_add_logarithms, -np.inf)
        length = values.shape[axis]
        positions = tf.range(length or tf.shape(values)[axis])
        if operation.get("reverse"):
            values = tf.reverse(values, [axis])

        def shift(tensor: Tensor, distance: int) -> Tensor:
            is_inside = tf.reshape(positions >= distance, [-1] + [1] * (values.shape.rank - axis - 1))
            return tf.where(is_inside, tf.gather(tensor, tf.maximum(positions - distance, 0), axis=axis), neutral)

        if operation.get("exclusive"):
            values = shift(values, 1)
        for power in range((length - 1).bit_length() if length else _ROUNDS_FOR_A_FREE_LENGTH):
            values = combine(values, shift(values, 2**power))
        return tf.reverse(values, [axis]) if operation.get("reverse") else values

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        for scan in (tf.math.cumprod, tf.math.cumulative_logsumexp):
            exclusive, reverse = (random.random(2) < 0.5).tolist()
            function = partial(scan, axis=int(random.integers(-1, 3)), exclusive=exclusive, reverse=reverse)
            yield Example(function, [(None, int(random.integers(1, 9)), 5)])


def _add_logarithms(first: Tensor, second: Tensor) -> Tensor:
    larger, smaller = tf.maximum(first, second), tf.minimum(first, second)
    return tf.where(smaller > first.dtype.min, larger + tf.math.softplus(smaller - larger), larger)
