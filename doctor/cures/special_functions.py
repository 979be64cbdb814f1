"""The gamma function's relatives, and the inverses of the error function, by series."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation

_SHIFT = 6
"""From here on, Stirling's series is exact to FP32. Smaller arguments are brought here by the recurrence."""


@dataclass(frozen=True)
class LowerSpecialFunctions(Lowering):
    operations: tuple[str, ...] = ("Digamma", "Erfinv", "Lgamma", "Ndtri", "Polygamma", "Zeta")

    def lower(self, operation: Operation) -> Tensor:
        x = tf.cast(operation.inputs[-1], tf.float32)
        if operation.type == "Zeta":
            return _compute_zeta(tf.cast(operation.inputs[0], tf.float32), x)
        if operation.type == "Polygamma":
            order = np.float32(operation.require_constant(0))
            if np.min(order) < 1:
                operation.decline("only orders from 1 up are lowered; order 0 is tf.math.digamma")
            factorial = np.vectorize(math.gamma)(order + 1)
            return _compute_zeta(tf.constant(order + 1), x) * np.float32((-1) ** (order + 1) * factorial)
        if operation.type == "Erfinv":
            return _invert_erf(x, (1 - x) * (1 + x))
        if operation.type == "Ndtri":
            return 2**0.5 * _invert_erf(2 * x - 1, 4 * x * (1 - x))
        positive, angle = tf.where(x > 0, x, 1 - x), np.pi * (x - tf.round(x))
        if operation.type == "Lgamma":
            value = _compute_log_gamma(positive)
            return tf.where(x > 0, value, tf.math.log(np.pi / tf.abs(tf.sin(angle))) - value)
        value = _compute_digamma(positive)
        return tf.where(x > 0, value, value - np.pi * tf.cos(angle) / tf.sin(angle))

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        scale = float(random.choice([1, 30]))
        yield Example(lambda x: (tf.math.lgamma(x * scale), tf.math.digamma(tf.abs(x) * scale + 0.01)), [(None, 20)])
        yield Example(lambda x: (tf.math.erfinv(0.999 * tf.sin(x)), tf.math.ndtri(tf.sigmoid(x))), [(None, 20)])
        order = float(random.integers(1, 4))
        yield Example(lambda x: (tf.math.polygamma(order, x * x + 0.2), tf.math.zeta(2.5, x * x + 1)), [(None, 20)])


def _compute_zeta(power: Tensor, start: Tensor) -> Tensor:
    """Sum the first terms of Hurwitz's zeta function, and the rest by the Euler-Maclaurin formula."""
    z = start + 2 * _SHIFT
    rest = z / (power - 1) + 0.5 + power / (12 * z) - power * (power + 1) * (power + 2) / (720 * z**3)
    return sum((start + step) ** -power for step in range(2 * _SHIFT)) + rest * z**-power


def _compute_log_gamma(x: Tensor) -> Tensor:
    is_small = x < _SHIFT
    z = tf.where(is_small, x + _SHIFT, x)
    product = tf.where(is_small, x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5), 1.0)
    series = (1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z
    return (z - 0.5) * tf.math.log(z) - z + float(np.log(2 * np.pi) / 2) + series - tf.math.log(product)


def _compute_digamma(x: Tensor) -> Tensor:
    z = x + _SHIFT
    series = (1 / 12 - (1 / 120 - 1 / (252 * z * z)) / (z * z)) / (z * z)
    return tf.math.log(z) - 0.5 / z - series - sum(1 / (x + step) for step in range(_SHIFT))


def _invert_erf(x: Tensor, one_less_square: Tensor) -> Tensor:
    """Evaluate a Chebyshev series in sqrt(-log(1 - x²)), which is fitted here to the standard library's inverse."""
    reach = 5.5

    def compute_ratio(scaled: Any) -> Any:
        rests = np.exp(-(((scaled + 1) * reach / 2) ** 2))
        points = np.sqrt(1 - rests)
        return np.array([-NormalDist().inv_cdf(tail) for tail in rests / (1 + points) / 2]) / 2**0.5 / points

    coefficients = np.polynomial.chebyshev.chebinterpolate(compute_ratio, 24).tolist()
    scaled = tf.minimum(tf.sqrt(tf.abs(tf.math.log(one_less_square))) * (2 / reach) - 1, 1)
    last, before = 0.0, 0.0
    for coefficient in reversed(coefficients[1:]):
        last, before = 2 * scaled * last - before + coefficient, last
    return tf.where(one_less_square > 0, x * (scaled * last - before + coefficients[0]), x * np.inf)
