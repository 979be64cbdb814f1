"""The windows of a pooling, as shifted slices of the padded picture."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from zoodoctor.cures.core.libraries import Tensor, np, tf


def slice_windows(
    pictures: Tensor, window: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str, fill: float
) -> Iterator[tuple[tuple[int, ...], Tensor]]:
    """Yield each position in the window, with the value that every window has there."""
    spans = [(size - 1) * rate + 1 for size, rate in zip(window, rates, strict=True)]
    if padding == "SAME":
        sizes = [pictures.shape[axis] or tf.shape(pictures)[axis] for axis in (1, 2)]
        totals = [
            tf.maximum(span - 1 - (size - 1) % stride, 0)
            for span, size, stride in zip(spans, sizes, strides, strict=True)
        ]
        margins = [[0, 0], *([total // 2, total - total // 2] for total in totals), [0, 0]]
        pictures = tf.pad(pictures, margins, constant_values=fill)
    for position in np.ndindex(*window):
        rows, columns = (
            slice(index * rate, index * rate - span + 1 or None, stride)
            for index, rate, span, stride in zip(position, rates, spans, strides, strict=True)
        )
        yield position, pictures[:, rows, columns]
