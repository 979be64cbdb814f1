"""A detector with the one [1,1,N,7] output that Model Optimizer gave it."""

from __future__ import annotations

from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import tensorflow as tf

from .converting import converted
from .editing import as_placeholder, without_control_edges
from .loading import ending_in


def with_fixed_size(graph: Any, image: str, size: list[int]) -> None:
    for node in graph.node:
        node.attr.pop("_output_shapes", None)
        if node.name == image:
            as_placeholder(node, node.attr["dtype"].type, [1, *size, 3])


def without_resizing(graph: Any, image: str, resized: str, black: Any, white: Any) -> Any:
    """The resizing loop may normalise too. What it makes of black and white gives that scale and offset."""
    dtype = next(node for node in graph.node if node.name == image).attr["dtype"].type
    with tf.Graph().as_default() as direct:
        pixels = tf.compat.v1.placeholder(dtype, name=image)
        with tf.name_scope("normalising"):
            scaled, offset = tf.cast(pixels, tf.float32) * ((white - black) / 255), tf.constant(black)
        tf.add(scaled, offset, name=resized)
    added = [node for node in direct.as_graph_def().node if node.name != image]
    return tf.compat.v1.GraphDef(node=added + [n for n in graph.node if n.name != resized], library=graph.library)


def with_detection_output(graph: Any, scratch: str, size: list[int], roles: dict[str, str], **settings: Any) -> Any:
    """Cut at the box encodings and the scores, without the resizing loop; DetectionOutput does the rest."""
    with_fixed_size(graph, roles["image"], size)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph, name="")
        fetched, image = [f"{roles[role]}:0" for role in ("anchors", "scores", "resized")], f"{roles['image']}:0"
        anchors, scores, black = session.run(fetched, {image: np.zeros([1, *size, 3])})
        white = session.run(fetched[-1], {image: np.full([1, *size, 3], 255)})
    heads = without_resizing(graph, roles["image"], roles["resized"], black[0, 0, 0], white[0, 0, 0])
    without_control_edges(heads)
    heads = tf.compat.v1.graph_util.extract_sub_graph(heads, [roles["boxes"], roles["scores"]])
    model = converted(ending_in(heads, {"codes": f"{roles['boxes']}:0", "odds": f"{roles['scores']}:0"})[0], scratch)
    codes, odds = (model.output(name).get_node().input_value(0) for name in ("codes", "odds"))
    x_first, flat = np.int64([1, 0, 3, 2]), np.int64([1, -1])
    codes = ops.gather(ops.reshape(codes, np.int64([-1, 4]), False), x_first, np.int64(1))
    odds = ops.reshape(odds, np.int64([-1, scores.shape[-1]]), False)
    if not settings["has_background"]:  # an empty class 0 keeps TensorFlow's ids
        odds = ops.pad(odds, np.int64([0, 1]), np.int64([0, 0]), "constant")
    anchors = anchors.reshape(-1, 4)[:, x_first]
    variances = np.broadcast_to(1 / np.float32(settings["scales"])[x_first], anchors.shape)
    attributes = {
        "code_type": "caffe.PriorBoxParameter.CENTER_SIZE",
        "normalized": True,
        "share_location": True,
        "background_label_id": 0,
        "top_k": -1,
        "keep_top_k": [settings["most"]],
        "nms_threshold": settings["overlap"],
        "confidence_threshold": settings["least"],
        "clip_before_nms": settings["clips_first"],
        "clip_after_nms": True,
    }
    priors = ops.constant(np.float32([anchors, variances]).reshape(1, 2, -1))
    table = ops.detection_output(ops.reshape(codes, flat, False), ops.reshape(odds, flat, False), priors, attributes)
    table.output(0).get_tensor().set_names({"detection_out"})
    return ov.Model([table], model.get_parameters())


def repacked(model: Any) -> Any:
    """TensorFlow's own outputs, as rows of image, class, score, xmin, ymin, xmax, ymax. Image -1 ends the list."""
    ends = {name: port.get_node().input_value(0) for port in model.outputs for name in port.get_names()}
    label, score = (ops.reshape(ends[f"detection_{name}"], np.int64([-1, 1]), False) for name in ("classes", "scores"))
    boxes = ops.reshape(ends["detection_boxes"], np.int64([-1, 4]), False)
    image = ops.select(ops.greater(score, np.float32(0)), np.float32(0), np.float32(-1))
    rows = ops.concat(
        [image, ops.convert(label, "f32"), score, ops.gather(boxes, np.int64([1, 0, 3, 2]), np.int64(1))], 1
    )
    results = {"detection_out": ops.unsqueeze(rows, np.int64([0, 1]))}
    if "detection_masks" in ends:
        results["masks"] = ops.squeeze(ends["detection_masks"], np.int64(0))
    for name, result in results.items():
        result.output(0).get_tensor().set_names({name})
    return ov.Model(list(results.values()), model.get_parameters())


def with_input_as(model: Any, layout: str, is_bgr: bool) -> Any:
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().model().set_layout(ov.Layout("NHWC"))
    steps.input().tensor().set_layout(ov.Layout(layout))
    if is_bgr:
        steps.input().preprocess().reverse_channels()
    model = steps.build()
    model.set_rt_info(str(is_bgr), ["conversion_parameters", "reverse_input_channels"])
    return model
