"""Run an IR on the inputs that the original got, and on variations of them."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov

_VARIATIONS = {
    "same": lambda x: x,
    "reversed": lambda x: x[..., ::-1],
    "unit": lambda x: x / 255,
    "centred": lambda x: x / 127.5 - 1,
    "unscaled": lambda x: x * 255,
    "uncentred": lambda x: (x + 1) * 127.5,
}


def _resized(batch: Any, height: int, width: int) -> Any:
    """As TensorFlow 1's bilinear resize, which a replacement JSON cuts out of the graph."""
    for axis, size in ((1, height), (2, width)):
        if batch.shape[axis] != size:
            places = np.arange(size) * batch.shape[axis] / size
            low = places.astype(int)
            high = np.minimum(low + 1, batch.shape[axis] - 1)
            share = (places - low).reshape([-1 if dimension == axis else 1 for dimension in range(4)])
            batch = np.take(batch, low, axis) * (1 - share) + np.take(batch, high, axis) * share
    return batch


def _feed(compiled: Any, inputs: dict[str, Any], vary: Any) -> dict[Any, Any]:
    feed, size = {}, (1, 1)
    for port in sorted(compiled.inputs, key=lambda port: port.get_node().get_friendly_name() == "image_info"):
        names = {name.partition(":")[0] for name in (*port.get_names(), port.get_node().get_friendly_name())}
        if "image_info" in names and "image_info" not in inputs:
            feed[port] = np.array([[*size, 1]], np.float32)
            continue
        value = next((inputs[name] for name in inputs if name in names), next(iter(inputs.values())))
        if value.ndim == 4 and value.shape[3] == 3:
            value = vary(value.astype(np.float32))
            shape = [dimension.get_length() if dimension.is_static else -1 for dimension in port.get_partial_shape()]
            channels_first = shape[1] == 3 and shape[3] != 3
            wanted = shape[2:] if channels_first else shape[1:3]
            value = _resized(value, *wanted) if min(wanted) > 0 else value
            size = value.shape[1:3]
            value = value.transpose(0, 3, 1, 2) if channels_first else value
        feed[port] = np.ascontiguousarray(value.astype(port.get_element_type().to_dtype()))
    return feed


def _described(port: Any, value: Any, most: int) -> dict[str, Any]:
    array = np.asarray(value, np.float64)
    names = sorted({name.partition(":")[0] for name in port.get_names()})
    return {
        "names": names,
        "shape": list(array.shape),
        "values": array.ravel()[:: -(-array.size // most) or 1].tolist(),
    }


def _own_class_masks(results: dict[Any, Any], classes: int) -> dict[Any, Any]:
    """Model Optimizer's masks hold every class for every box. Only each box's own is compared."""
    rows = next((value.reshape(-1, 7) for value in results.values() if value.shape[-1:] == (7,)), None)
    for port, value in results.items():
        if rows is not None and value.ndim == 4 and "masks" in port.get_names():
            masks = value if value.shape[1] == classes or value.shape[3] != classes else value.transpose(0, 3, 1, 2)
            labels = np.clip(rows[: len(masks), 1].astype(int) - 1, 0, masks.shape[1] - 1)
            results[port] = masks[np.arange(len(labels)), labels]
    return results


if __name__ == "__main__":
    order = json.loads(Path(sys.argv[1]).read_text())
    saved = np.load(order["saved_inputs"])
    given = {name: saved[f"arr_{index}"] for index, name in enumerate(order["input_names"])}
    model = ov.Core().compile_model(order["ir"], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    runs = {}
    for variation in order["variations"]:
        outputs = _own_class_masks(dict(model(_feed(model, given, _VARIATIONS[variation])).items()), order["classes"])
        runs[variation] = [_described(port, value, order["most_values"]) for port, value in outputs.items()]
    Path(sys.argv[2]).write_text(json.dumps(runs))
