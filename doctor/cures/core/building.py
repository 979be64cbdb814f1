"""Shorthands for building a model from OpenVINO's operations."""

from __future__ import annotations

from typing import Any

from zoodoctor.cures.core.libraries import Tensor, np, ops


def reshape_to(tensor: Tensor, *sizes: int) -> Tensor:
    """A size of 0 keeps that axis as it is."""
    return ops.reshape(tensor, np.array(sizes, np.int64), True)


def transpose_to(tensor: Tensor, *axes: int) -> Tensor:
    return ops.transpose(tensor, np.array(axes, np.int64))


def take_at(tensor: Tensor, indices: Any, axis: int = 0) -> Tensor:
    is_number = isinstance(indices, (int, list))
    return ops.gather(tensor, np.array(indices, np.int64) if is_number else indices, axis)


def take_range(tensor: Tensor, start: int, stop: Any, axis: int = 0) -> Tensor:
    return ops.slice(tensor, [start], [stop] if isinstance(stop, int) else stop, [1], [axis])


def get_size(tensor: Tensor, axis: int) -> Tensor:
    return take_at(ops.shape_of(tensor), [axis])


def join_sizes(*sizes: Any) -> Tensor:
    return ops.concat(
        [ops.constant(np.array([size], np.int64)) if isinstance(size, int) else size for size in sizes], 0
    )


def count_up_to(count: Tensor) -> Tensor:
    return ops.range(np.int64(0), ops.squeeze(count, 0), np.int64(1), "i64")


def fill_rows(rows: Tensor, count: int, width: int) -> Tensor:
    """Return exactly `count` rows: the first of these, then zeros."""
    padded = ops.concat([rows, ops.constant(np.zeros((count, width), np.float32))], 0)
    return reshape_to(take_range(padded, 0, count), count, width)


def suppress_overlaps(boxes: Tensor, scores: Tensor, most: Any, overlap: Any, least: Any) -> tuple[Tensor, Tensor]:
    """Return the picture, class and box of each survivor, class by class, and its score."""
    found = ops.non_max_suppression(boxes, scores, most, overlap, least, sort_result_descending=False)
    places, rows = (take_range(found.output(index), 0, found.output(2)) for index in (0, 1))
    return places, take_at(rows, 2, 1)
