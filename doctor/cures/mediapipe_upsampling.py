"""MediaPipe's operators for segmentation: a transposed convolution, and pooling that remembers its places."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from zoodoctor.cures.core.building import (
    reshape_to,
    transpose_to,
)
from zoodoctor.cures.core.libraries import Tensor, np, ops
from zoodoctor.cures.core.lite import LiteBuilder, LiteCure, LiteExample
from zoodoctor.cures.core.lite_file import LiteOperator

_SAME = 1


@dataclass(frozen=True)
class RebuildMediaPipeUpsampling(LiteCure):
    operations: tuple[str, ...] = ("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D")

    def build(self, operator: LiteOperator, builder: LiteBuilder) -> None:
        inputs = [builder.read_float(index) for index in operator.inputs]
        if operator.type == "Convolution2DTransposeBias":
            results = [_build_transposed_convolution(operator, *inputs)]
        elif operator.type == "MaxUnpooling2D":
            results = [_build_unpooling(operator, *inputs)]
        else:
            results = _build_pooling(operator, *inputs)
        for index, result in zip(operator.outputs, results, strict=False):
            builder.write_float(index, result)

    def compute(self, operator: LiteOperator, *inputs: Any) -> Sequence[Any]:
        if operator.type == "Convolution2DTransposeBias":
            return [_compute_transposed_convolution(operator, *inputs)]
        (rows, columns), values = _read_window(operator), inputs[0]
        places = [(slice(None), slice(y, None, rows), slice(x, None, columns)) for y, x in np.ndindex(rows, columns)]
        if operator.type == "MaxPoolingWithArgmax2D":
            windows = np.stack([values[place] for place in places])
            return [windows.max(0), windows.argmax(0) + 0.1]
        spread = np.zeros(np.multiply(values.shape, (1, rows, columns, 1)))
        for number, place in enumerate(places):
            spread[place] = np.where(inputs[1].astype(int) == number, values, 0)
        return [spread]

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[LiteExample]:
        size = int(random.integers(2, 5))
        kernel = random.normal(size=(2, size, size, 3)).astype("float32")
        bias = random.normal(size=2).astype("float32")
        for padding, side in ((_SAME, 2 * 4 + size - _count_overhang(4 + 1, size, 2)), (2, 2 * 4 + size)):
            options = struct.pack("<3i", padding, 2, 2)
            yield LiteExample("Convolution2DTransposeBias", [(1, 5, 5, 3), kernel, bias], [(1, side, side, 2)], options)
        options = struct.pack("<10i", _SAME, 2, 2, 2, 2, *[0] * 5)
        places = random.integers(0, 4, (1, 2, 3, 3))
        yield LiteExample("MaxPoolingWithArgmax2D", [(1, 4, 6, 3)], [(1, 2, 3, 3)] * 2, options)
        yield LiteExample("MaxUnpooling2D", [(1, 2, 3, 3), places.astype("float32")], [(1, 4, 6, 3)], options)


def _count_overhang(size: int, kernel: int, stride: int) -> int:
    return max(0, kernel - (size - 1) % stride - 1)


def _read_transposition(operator: LiteOperator) -> tuple[list[int], list[int]]:
    """Return the strides, and how much of the full result is cut off, for the rows and for the columns."""
    padding, across, down = struct.unpack_from("<3i", operator.custom_options)
    sizes = zip(operator.get_shape(0)[1:3], operator.get_shape(1)[1:3], (down, across), strict=True)
    return [down, across], [_count_overhang(*size) if padding == _SAME else 0 for size in sizes]


def _build_transposed_convolution(operator: LiteOperator, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    strides, cuts = _read_transposition(operator)
    margins = {"pads_begin": [cut // 2 for cut in cuts], "pads_end": [cut - cut // 2 for cut in cuts]}
    spread = ops.convolution_backprop_data(
        transpose_to(x, 0, 3, 1, 2), transpose_to(kernel, 3, 0, 1, 2), strides, **margins
    )
    return ops.add(transpose_to(spread, 0, 2, 3, 1), bias)


def _compute_transposed_convolution(operator: LiteOperator, x: Any, kernel: Any, bias: Any) -> Any:
    (down, across), cuts = _read_transposition(operator)
    height, width = down * (x.shape[1] - 1) + 1, across * (x.shape[2] - 1) + 1
    full = np.zeros((len(x), height + kernel.shape[1] - 1, width + kernel.shape[2] - 1, len(kernel)))
    for row, column in np.ndindex(*kernel.shape[1:3]):
        full[:, row : row + height : down, column : column + width : across] += x @ kernel[:, row, column].T
    rows, columns = (slice(cut // 2, size - cut + cut // 2) for cut, size in zip(cuts, full.shape[1:3], strict=True))
    return full[:, rows, columns] + bias


def _read_window(operator: LiteOperator) -> tuple[int, int]:
    _, across, down, columns, rows, activation = struct.unpack_from("<6i", operator.custom_options)
    height, width = operator.get_shape(0)[1:3]
    is_ragged = operator.type == "MaxPoolingWithArgmax2D" and (height % rows or width % columns)
    if (rows, columns) != (down, across) or activation or is_ragged:
        operator.decline("only windows that tile the picture are rebuilt")
    return rows, columns


def _build_pooling(operator: LiteOperator, x: Tensor) -> list[Tensor]:
    rows, columns = _read_window(operator)
    _, height, width, channels = operator.get_shape(0)
    tiles = reshape_to(x, -1, height // rows, rows, width // columns, columns, channels)
    windows = reshape_to(transpose_to(tiles, 0, 1, 3, 5, 2, 4), 0, 0, 0, 0, -1)
    best = ops.topk(windows, 1, 4, "max", "value", "i32", stable=True)
    places = ops.add(ops.convert(ops.squeeze(best.output(1), 4), "f32"), np.float32(0.1))
    return [ops.squeeze(best.output(0), 4), places]


def _build_unpooling(operator: LiteOperator, x: Tensor, places: Tensor) -> Tensor:
    rows, columns = _read_window(operator)
    _, height, width, channels = operator.get_shape(0)
    x, places = (reshape_to(tensor, -1, height, 1, width, 1, channels) for tensor in (x, ops.floor(places)))
    numbers = np.arange(rows * columns, dtype=np.float32).reshape(1, 1, rows, 1, columns, 1)
    return reshape_to(
        ops.select(ops.equal(places, numbers), x, np.float32(0)), -1, height * rows, width * columns, channels
    )
