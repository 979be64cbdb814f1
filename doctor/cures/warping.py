"""Projective transforms of pictures, as gathers of the pixels around each source point."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation


@dataclass(frozen=True)
class LowerProjectiveTransform(Lowering):
    operations: tuple[str, ...] = ("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")

    def lower(self, operation: Operation) -> Tensor:
        pictures, transforms, size = operation.inputs[:3]
        fill = operation.inputs[3] if len(operation.inputs) > 3 else 0.0
        pictures, mode = tf.cast(pictures, tf.float32), operation.get("fill_mode")
        height, width = (tf.cast(tf.shape(pictures)[axis], tf.float32) for axis in (1, 2))
        rows = tf.cast(tf.range(size[0]), tf.float32)[:, None]
        columns = tf.cast(tf.range(size[1]), tf.float32)
        a = [transforms[:, index, None, None] for index in range(8)]
        depth = a[6] * columns + a[7] * rows + 1
        x = _fold_into_picture((a[0] * columns + a[1] * rows + a[2]) / depth, width, mode)
        y = _fold_into_picture((a[3] * columns + a[4] * rows + a[5]) / depth, height, mode)
        pixels = tf.reshape(pictures, [-1, operation.require_size(pictures, 3)])
        starts = tf.range(tf.shape(pictures)[0])[:, None, None] * tf.cast(height * width, tf.int32)

        def read(row: Tensor, column: Tensor) -> Tensor:
            is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            places = starts + tf.cast(tf.where(is_inside, row * width + column, 0.0), tf.int32)
            return tf.where(is_inside[..., None], tf.gather(pixels, places), fill)

        if operation.get("interpolation") == "NEAREST":
            return read(*(tf.sign(place) * tf.floor(tf.abs(place) + 0.5) for place in (y, x)))
        top, left = tf.floor(y), tf.floor(x)
        down, right = (y - top)[..., None], (x - left)[..., None]
        upper, lower = ((1 - right) * read(row, left) + right * read(row, left + 1) for row in (top, top + 1))
        return (1 - down) * upper + down * lower

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST"):
            transform = random.normal([1, 0, 0, 0, 1, 0, 0, 0], [0.3, 0.3, 5, 0.3, 0.3, 5, 0.01, 0.01])
            settings = {
                "transforms": [transform.tolist()],
                "output_shape": [11, 9],
                "fill_value": 0.5,
                "fill_mode": mode,
            }
            settings["interpolation"] = str(random.choice(["NEAREST", "BILINEAR"]))
            warp = partial(tf.raw_ops.ImageProjectiveTransformV3, **settings)
            yield Example(partial(lambda function, x: function(images=x), warp), [(None, 8, 10, 2)])


def _fold_into_picture(place: Tensor, length: Tensor, mode: str) -> Tensor:
    if mode == "CONSTANT":
        return place
    if mode == "REFLECT":
        below = tf.where(place < 0, place + 2 * length * tf.floor(-place / (2 * length)), place)
        below = tf.where(below < -length, below + 2 * length, -below - 1)
        above = place - 2 * length * tf.floor(place / (2 * length))
        above = tf.where(above >= length, 2 * length - above - 1, above)
        place = tf.where(place < 0, below, tf.where(place > length - 1, above, place))
    elif mode == "WRAP":
        period = tf.maximum(length - 1, 1)
        below = place + length * (tf.floor(-place / period) + 1)
        above = place - length * tf.floor(place / period)
        place = tf.where(place < 0, below, tf.where(place > length - 1, above, place))
    return tf.minimum(tf.maximum(place, 0), length - 1)
