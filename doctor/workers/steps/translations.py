"""TensorFlow operations that ovc lacks, built from OpenVINO's own."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import openvino.opset13 as ops


def size_of(tensor: Any, axis: int) -> Any:
    return ops.gather(ops.shape_of(tensor), np.int64([axis]), np.int64(0))


def joined(*sizes: Any) -> Any:
    return ops.concat([ops.constant(np.int64([size])) if isinstance(size, int) else size for size in sizes], 0)


def counting_to(count: Any, dtype: str) -> Any:
    return ops.range(np.int64(0), ops.squeeze(count, np.int64(0)), np.int64(1), dtype)


def combined_non_max_suppression(node: Any) -> list[Any]:
    boxes, scores, each, total, overlap, least = (node.get_input(index) for index in range(6))
    batch, count, classes = (size_of(scores, axis) for axis in range(3))
    each, total = (ops.reshape(ops.convert(limit, "i64"), np.int64([1]), False) for limit in (each, total))
    total = ops.minimum(total, ops.multiply(each, classes)) if node.get_attribute("pad_per_class", False) else total
    # Every class of every picture is suppressed by itself, as one entry of a larger batch.
    boxes = ops.broadcast(ops.transpose(boxes, np.int64([0, 2, 1, 3])), joined(batch, classes, count, 4))
    scores = ops.reshape(ops.transpose(scores, np.int64([0, 2, 1])), joined(-1, 1, count), False)
    found = ops.non_max_suppression(ops.reshape(boxes, joined(-1, count, 4), False), scores, each, overlap, least)
    valid = np.int64([0]), found.output(2), np.int64([1]), np.int64([0])
    entry, box = (ops.gather(ops.slice(found.output(0), *valid), np.int64(column), np.int64(1)) for column in (0, 2))
    score, nothing = ops.gather(ops.slice(found.output(1), *valid), np.int64(2), np.int64(1)), np.float32(-60000)
    # Each picture takes its best from a row of all that were kept, padded to the total.
    is_own = ops.equal(ops.unsqueeze(counting_to(batch, "i64"), np.int64(1)), ops.divide(entry, classes))
    rows = ops.concat([ops.select(is_own, score, nothing), ops.broadcast(nothing, joined(batch, total))], 1)
    best = ops.topk(rows, ops.squeeze(total, np.int64(0)), 1, "max", "value", "i64")
    real = ops.convert(ops.greater(best.output(0), nothing), "f32")

    def of_the_best(values: Any) -> Any:
        padded = ops.concat([values, ops.broadcast(np.int64(0), total)], 0)
        return ops.gather(padded, best.output(1), np.int64(0))

    places = of_the_best(ops.add(ops.multiply(entry, count), box))
    corners = ops.gather(ops.reshape(boxes, np.int64([-1, 4]), False), places, np.int64(0))
    corners = ops.clamp(corners, 0.0, 1.0) if node.get_attribute("clip_boxes", True) else corners
    results = (
        ops.multiply(corners, ops.unsqueeze(real, np.int64(2))),
        ops.multiply(best.output(0), real),
        ops.multiply(ops.convert(of_the_best(ops.mod(entry, classes)), "f32"), real),
        ops.convert(ops.reduce_sum(real, np.int64(1)), "i32"),
    )
    return [result.output(0) for result in results]


def polynomial(x: Any, *factors: float) -> Any:
    result = ops.constant(np.float32(factors[0]))
    for factor in factors[1:]:
        result = ops.add(ops.multiply(result, x), np.float32(factor))
    return result


def kernel_weights(kernel: str, distance: Any) -> Any:
    radius = {"triangle": 1, "keyscubic": 2, "lanczos1": 1, "lanczos3": 3, "lanczos5": 5, "gaussian": 1.5}[kernel]
    if kernel == "triangle":
        weights = polynomial(distance, -1, 1)
    elif kernel == "keyscubic":
        near, far = polynomial(distance, 1.5, -2.5, 0, 1), polynomial(distance, -0.5, 2.5, -4, 2)
        weights = ops.select(ops.less(distance, np.float32(1)), near, far)
    elif kernel == "gaussian":
        weights = ops.exp(polynomial(distance, -2, 0, 0))
    else:
        angle = polynomial(ops.maximum(distance, np.float32(1e-3)), math.pi, 0)
        waves = ops.multiply(ops.sin(angle), ops.sin(polynomial(angle, 1 / radius, 0)))
        weights = ops.divide(waves, polynomial(angle, 1 / radius, 0, 0))
    return ops.select(ops.less(distance, np.float32(radius)), weights, np.float32(0))


def resampled(pictures: Any, size: Any, kernel: str, antialias: bool, scale: Any = None, shift: Any = None) -> Any:
    """One matrix for the rows and one for the columns. With fixed sizes, both fold into constants."""
    pictures = ops.transpose(ops.convert(pictures, "f32"), np.int64([0, 3, 1, 2]))
    for axis in (0, 1):
        index = np.int64([axis]), np.int64(0)
        old, new = size_of(pictures, 2 + axis), ops.gather(ops.convert(size, "i64"), *index)
        zoom = (
            ops.divide(ops.convert(new, "f32"), ops.convert(old, "f32")) if scale is None else ops.gather(scale, *index)
        )
        sources, targets = (ops.add(counting_to(count, "f32"), np.float32(0.5)) for count in (old, new))
        targets = ops.divide(targets if shift is None else ops.subtract(targets, ops.gather(shift, *index)), zoom)
        distance = ops.absolute(ops.subtract(ops.unsqueeze(targets, np.int64(1)), sources))
        weights = kernel_weights(
            kernel, ops.multiply(distance, ops.minimum(zoom, np.float32(1))) if antialias else distance
        )
        weights = ops.divide(weights, ops.maximum(ops.reduce_sum(weights, np.int64(1), True), np.float32(1e-4)))
        pictures = ops.matmul(pictures, weights, False, True) if axis else ops.matmul(weights, pictures, False, False)
    return ops.transpose(pictures, np.int64([0, 2, 3, 1]))


def resize_bicubic(node: Any) -> list[Any]:
    pictures, size = node.get_input(0), node.get_input(1)
    if node.get_attribute("half_pixel_centers", False):
        return [resampled(pictures, size, "keyscubic", False).output(0)]
    places = "align_corners" if node.get_attribute("align_corners", False) else "asymmetric"
    options = {"coordinate_transformation_mode": places, "cube_coeff": -0.75, "axes": np.int32([1, 2])}
    return [ops.interpolate(ops.convert(pictures, "f32"), size, "cubic", "sizes", **options).output(0)]


def scale_and_translate(node: Any) -> list[Any]:
    pictures, size, scale, shift = (node.get_input(index) for index in range(4))
    kernel, antialias = node.get_attribute("kernel_type", "lanczos3"), node.get_attribute("antialias", True)
    return [resampled(pictures, size, kernel, antialias, scale, shift).output(0)]


def dilation(node: Any) -> list[Any]:
    pictures, kernel, axes = node.get_input(0), node.get_input(1), np.int64([0, 1, 2])
    height, width, channels = kernel.get_shape()
    # Patches are padded with zeros, so the values are lifted until no padding can win.
    spread = ops.subtract(ops.reduce_max(kernel, axes), ops.reduce_min(kernel, axes))
    floor = ops.subtract(ops.reduce_min(pictures, np.int64([0, 1, 2, 3])), spread)
    lifted = ops.transpose(ops.subtract(pictures, floor), np.int64([0, 3, 1, 2]))
    strides, rates = (node.get_attribute(name)[1:3] for name in ("strides", "rates"))
    padding = "same_upper" if node.get_attribute("padding") == "SAME" else "valid"
    patches = ops.transpose(
        ops.extract_image_patches(lifted, [height, width], strides, rates, padding), np.int64([0, 2, 3, 1])
    )
    patches = ops.reshape(patches, np.int64([0, 0, 0, height, width, channels]), True)
    return [ops.add(ops.reduce_max(ops.add(patches, kernel), np.int64([3, 4])), floor).output(0)]


def segment_mean(node: Any) -> list[Any]:
    values, segments = node.get_input(0), ops.convert(node.get_input(1), "i64")
    count, rows = ops.add(ops.reduce_max(segments, np.int64(0)), np.int64(1)), counting_to(size_of(values, 0), "i64")
    ones = ops.broadcast(ops.convert_like(np.float32(1), values), ops.shape_of(values))
    sums, sizes = (ops.embedding_segments_sum(table, rows, segments, count) for table in (values, ones))
    return [ops.divide(sums, ops.maximum(sizes, ops.convert_like(np.float32(1), values))).output(0)]
