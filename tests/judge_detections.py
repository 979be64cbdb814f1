"""Count how many of TensorFlow's ten best detections an IR's DetectionOutput gives too. It imports no zoodoctor.

python judge_detections.py EXPORT IR.xml SIDE
"""

import sys
from pathlib import Path

import numpy as np
import openvino as ov
import tensorflow as tf

NAMES = ("detection_classes", "detection_scores", "detection_boxes")


def patchwork(side):
    seeded = np.random.default_rng(3)
    pixels = seeded.integers(70, 110, (1, side, side, 3), dtype=np.uint8)
    for y, x, size in seeded.integers((0, 0, side // 8), (side * 3 // 4, side * 3 // 4, side // 2), (10, 3)):
        pixels[0, y : y + size, x : x + size] = seeded.integers(0, 256, 3)
    return pixels


def expected_rows(export, pixels):
    """Class, score, and the corners with x first."""
    if (graph := export / "frozen_inference_graph.pb").exists():
        definition = tf.compat.v1.GraphDef.FromString(graph.read_bytes())
        imported = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(definition, name=""), [])
        outputs = imported.prune("image_tensor:0", [f"{name}:0" for name in NAMES])(tf.constant(pixels))
    else:
        with tf.compat.v1.Session(graph=tf.Graph()) as session:  # this loader skips the Python objects, and is faster
            meta = tf.compat.v1.saved_model.load(session, ["serve"], str(export / "saved_model"))
            signature = meta.signature_def["serving_default"]
            feed = {signature.inputs["input_tensor"].name: pixels}
            outputs = session.run([signature.outputs[name].name for name in NAMES], feed)
    labels, scores, boxes = (np.asarray(output)[0, :10] for output in outputs)
    return np.column_stack([labels, scores, boxes[:, [1, 0, 3, 2]]])


def actual_rows(xml, pixels):
    model = ov.Core().compile_model(xml, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    layouts = {2: np.float32([[*pixels.shape[1:3], 1]]), 4: pixels}
    feed = [layouts[len(port.shape)] for port in model.inputs]
    feed = [
        x.transpose(0, 3, 1, 2) if x.ndim == 4 and p.shape[1] == 3 else x
        for x, p in zip(feed, model.inputs, strict=True)
    ]
    (table,) = (output for output in model(feed).values() if output.shape[-1] == 7)
    table = table.reshape(-1, 7)  # Model Optimizer flattens a Mask R-CNN's
    rows = table[table[:, 0] == 0, 1:]
    return np.column_stack([rows[:, :2], rows[:, 2:].clip(0, 1)])


if __name__ == "__main__":
    picture = patchwork(int(sys.argv[3]))
    gaps = np.abs(expected_rows(Path(sys.argv[1]), picture)[:, None] - actual_rows(sys.argv[2], picture)[None])
    print(f"{(gaps.max(axis=2) < 0.02).any(axis=1).sum()}/10")
