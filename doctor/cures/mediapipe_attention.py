"""MediaPipe's operators that cut a rotated region out of a feature map, and map landmarks back from it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from zoodoctor.cures.core.building import (
    reshape_to,
    take_at,
    take_range,
    transpose_to,
)
from zoodoctor.cures.core.libraries import Tensor, np, ops
from zoodoctor.cures.core.lite import LiteBuilder, LiteCure, LiteExample
from zoodoctor.cures.core.lite_file import LiteOperator


@dataclass(frozen=True)
class RebuildMediaPipeAttention(LiteCure):
    operations: tuple[str, ...] = (
        "Landmarks2TransformMatrix",
        "Resampler",
        "TransformLandmarks",
        "TransformTensorBilinear",
    )

    def build(self, operator: LiteOperator, builder: LiteBuilder) -> None:
        first, *others = (builder.read_float(index) for index in operator.inputs)
        shape = operator.get_shape(0)
        if operator.type == "Landmarks2TransformMatrix":
            result = _build_crop_matrix(reshape_to(first, -1, 3), _read_crop_options(operator))
        elif operator.type == "TransformLandmarks":
            moved = _build_affine(take_range(reshape_to(first, -1, shape[-1]), 0, 2, 1), others[0])
            rest = [take_range(reshape_to(first, -1, shape[-1]), 2, 3, 1)] if shape[-1] == 3 else []
            result = reshape_to(ops.concat([moved, *rest], 1), *shape)
        elif operator.type == "Resampler":
            result = _build_sampling(first, others[0], shape)
        else:
            options = _read_crop_options(operator)
            rows, columns = np.mgrid[: options["output_height"], : options["output_width"]].astype(np.float32)
            points = ops.subtract(_build_affine(np.stack([columns, rows], -1)[None] + 0.5, others[0]), np.float32(0.5))
            is_inside = ops.equal(points, ops.minimum(ops.relu(points), np.array(shape[2:0:-1], np.float32) - 1))
            result = ops.select(
                ops.reduce_logical_and(is_inside, 3, True), _build_sampling(first, points, shape), np.float32(0)
            )
        builder.write_float(operator.outputs[0], result)

    def compute(self, operator: LiteOperator, *inputs: Any) -> Sequence[Any]:
        if operator.type == "Landmarks2TransformMatrix":
            return [_compute_crop_matrix(inputs[0].reshape(-1, 3), _read_crop_options(operator))]
        if operator.type == "Resampler":
            pairs = zip(*inputs, strict=True)
            return [np.array([[[_read_between(x, *point) for point in row] for row in warp] for x, warp in pairs])]
        values, matrix = inputs[0].astype(float), inputs[1].reshape(4, 4)
        if operator.type == "TransformLandmarks":
            values[..., :2] = values[..., :2] @ matrix[:2, :2].T + matrix[:2, 3]
            return [values]
        options = _read_crop_options(operator)
        crop = np.zeros((1, options["output_height"], options["output_width"], values.shape[3]))
        for row, column in np.ndindex(*crop.shape[1:3]):
            x, y = matrix[:2] @ (column + 0.5, row + 0.5, 0, 1) - 0.5
            if 0 <= x <= values.shape[2] - 1 and 0 <= y <= values.shape[1] - 1:
                crop[0, row, column] = _read_between(values[0], x, y)
        return [crop]

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[LiteExample]:
        size = {"output_height": 4, "output_width": int(random.integers(3, 8))}
        options = {"left_rotation_idx": 1, "right_rotation_idx": 4, "subset_idxs": [0, 2, 3, 5], "scale_x": 1.5}
        options |= {"scale_y": 1.2, "target_rotation_radians": 0.3, "multiplier": 0.25, **size}
        yield LiteExample("Landmarks2TransformMatrix", [(1, 6, 3)], [(1, 4, 4)], options)
        yield LiteExample("TransformLandmarks", [(1, 5, int(random.integers(2, 4))), (1, 4, 4)], [()])
        yield LiteExample("TransformTensorBilinear", [(1, 6, 5, 2), (1, 4, 4)], [()], size)
        yield LiteExample("Resampler", [(1, 3, 4, 2), (1, 3, 4, 2)], [(1, 3, 4, 2)])


def _read_crop_options(operator: LiteOperator) -> Any:
    options = operator.read_options()
    if "output_height" not in options:
        operator.decline("only the second version of this operator is rebuilt")
    return options


def _build_affine(points: Tensor, matrix: Tensor) -> Tensor:
    rows = take_range(reshape_to(matrix, 4, 4), 0, 2)
    return ops.add(ops.matmul(points, take_range(rows, 0, 2, 1), False, True), take_at(rows, 3, 1))


def _build_sampling(pictures: Tensor, points: Tensor, shape: Sequence[int]) -> Tensor:
    """`points` are x and y in pixels. Outside the picture there are zeros."""
    grid = ops.subtract(ops.multiply(points, 2 / np.array([shape[2] - 1, shape[1] - 1], np.float32)), np.float32(1))
    attributes = {"align_corners": True, "mode": "bilinear", "padding_mode": "zeros"}
    return transpose_to(ops.grid_sample(transpose_to(pictures, 0, 3, 1, 2), grid, attributes), 0, 2, 3, 1)


def _build_crop_matrix(landmarks: Tensor, options: Mapping[str, Any]) -> Tensor:
    def make_rotation(direction: Tensor) -> Tensor:
        return ops.multiply(take_at(direction, [[0, 1], [1, 0]]), np.array([[1, -1], [1, 1]], np.float32))

    points = take_range(landmarks, 0, 2, 1)
    line = ops.subtract(take_at(points, options["right_rotation_idx"]), take_at(points, options["left_rotation_idx"]))
    target = options.get("target_rotation_radians", 0.0)
    undo_target = make_rotation(ops.constant(np.array([np.cos(target), -np.sin(target)], np.float32)))
    back = ops.matmul(make_rotation(ops.divide(line, ops.reduce_l2(line, 0))), undo_target, False, False)
    upright = ops.matmul(take_at(points, list(options["subset_idxs"])), back, False, False)
    low, high = ops.reduce_min(upright, 0), ops.reduce_max(upright, 0)
    size = np.array([options["output_width"], options["output_height"]], np.float32)
    zoom = np.array([options["scale_x"], options["scale_y"]], np.float32) / size
    linear = ops.multiply(back, ops.multiply(ops.subtract(high, low), zoom))
    centre = ops.matmul(back, ops.multiply(ops.add(low, high), np.float32(0.5)), False, False)
    shift = ops.unsqueeze(ops.subtract(centre, ops.matmul(linear, size / 2, False, False)), 1)
    rows = ops.concat([linear, ops.constant(np.zeros((2, 1), np.float32)), shift], 1)
    rows = ops.multiply(rows, np.float32(options.get("multiplier", 1)))
    return ops.unsqueeze(ops.concat([rows, ops.constant(np.eye(4, dtype=np.float32)[2:])], 0), 0)


def _compute_crop_matrix(landmarks: Any, options: Mapping[str, Any]) -> Any:
    points = (landmarks[:, 0] + 1j * landmarks[:, 1].astype(float)) * options.get("multiplier", 1)
    line = points[options["right_rotation_idx"]] - points[options["left_rotation_idx"]]
    turn = np.exp(1j * (options.get("target_rotation_radians", 0) - np.angle(line)))
    upright = points[list(options["subset_idxs"])] * turn
    centre = (upright.real.min() + upright.real.max() + 1j * (upright.imag.min() + upright.imag.max())) / 2 / turn
    right = options["scale_x"] * np.ptp(upright.real) / options["output_width"] / turn
    down = 1j * options["scale_y"] * np.ptp(upright.imag) / options["output_height"] / turn
    corner = centre - (right * options["output_width"] + down * options["output_height"]) / 2
    row = np.array([right, down, 0, corner])
    return np.array([[row.real, row.imag, [0, 0, 1, 0], [0, 0, 0, 1]]])


def _read_between(picture: Any, x: float, y: float) -> Any:
    """Interpolate bilinearly."""
    across = np.maximum(0, 1 - np.abs(np.arange(picture.shape[1]) - x))
    down = np.maximum(0, 1 - np.abs(np.arange(picture.shape[0]) - y))
    return across @ np.tensordot(down, picture, 1)
