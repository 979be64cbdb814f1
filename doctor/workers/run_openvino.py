"""Run an IR on the inputs that the original got, and on variations of them."""

from __future__ import annotations

import json
import sys
from importlib import import_module, util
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
        names |= {name.lower() for name in names}
        named = (inputs[name] for name in inputs if {name.partition(":")[0], name.lower()} & names)
        value = next(named, next(iter(inputs.values())))
        if value.dtype.kind == "S":
            feed[port] = value.astype(str)
            continue
        if value.ndim == 4 and value.shape[3] == 3 and port.get_partial_shape().rank.is_static:
            value = vary(value.astype(np.float32))
            shape = [dimension.get_length() if dimension.is_static else -1 for dimension in port.get_partial_shape()]
            channels_first = shape[1] == 3 and shape[3] != 3
            wanted = shape[2:] if channels_first else shape[1:3]
            value = _resized(value, *wanted) if min(wanted) > 0 else value
            size = value.shape[1:3]
            value = value.transpose(0, 3, 1, 2) if channels_first else value
        feed[port] = np.array(value, port.get_element_type().to_dtype(), order="C")
    return feed


def _described(port: Any, value: Any) -> dict[str, Any]:
    names = sorted({name.partition(":")[0] for name in port.get_names()})
    is_compared = not any(name.startswith(("raw_", "detection_feat", "detection_multi")) for name in names)
    return {"names": names, "shape": list(value.shape), "values": value.ravel().tolist() if is_compared else []}


def _own_class_masks(results: dict[Any, Any], classes: int) -> dict[Any, Any]:
    """Model Optimizer's masks hold every class for every box. Only each box's own is compared."""
    rows = next((value.reshape(-1, 7) for value in results.values() if value.shape[-1:] == (7,)), None)
    for port, value in results.items():
        if rows is not None and value.ndim == 4 and "masks" in port.get_names():
            masks = value if value.shape[1] == classes or value.shape[3] != classes else value.transpose(0, 3, 1, 2)
            labels = np.clip(rows[: len(masks), 1].astype(int) - 1, 0, masks.shape[1] - 1)
            results[port] = masks[np.arange(len(labels)), labels]
    return results


def _gap(expected: Any, actual: Any) -> float | None:
    """None where the shapes differ, or a value is finite in one alone."""
    if expected.size != actual.size or np.squeeze(expected).shape != np.squeeze(actual).shape:
        return None
    if expected.dtype.kind in "SU":
        return float((expected.astype(str).ravel() != actual.astype(str).ravel()).any())
    ours, theirs = (array.astype(np.result_type(array, np.float64)).ravel() for array in (expected, actual))
    differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    gap = float(np.abs(ours[differs] - theirs[differs]).max(initial=0))
    return gap if np.isfinite(gap) else None


def _gaps(job: dict[str, Any], saved: Any, call: int, results: dict[Any, Any]) -> list[dict[str, Any]]:
    """An output that the converter renamed is found by its shape."""
    found = []
    for index, key in enumerate(job["original"]["outputs"]):
        expected, names = saved[f"out_{call}_{index}"], {key, f"{key}:0", f"{key}_out", job["tensors"].get(key)}
        named = [value for port, value in results.items() if names & port.get_names()]
        gaps = [gap for value in named or results.values() if (gap := _gap(expected, value)) is not None]
        numbers = expected[np.isfinite(expected)] if expected.dtype.kind not in "SU" else np.zeros(0)
        largest, step = float(np.abs(numbers.astype(complex)).max(initial=0)), job["original"]["steps"].get(key, 0)
        found.append({"key": key, "call": call, "gap": min(gaps, default=None), "largest": largest, "step": step})
    return found


def _given(job: dict[str, Any], saved: Any, call: int, compiled: Any) -> dict[str, Any]:
    given = {name: saved[f"in_{call}_{index}"] for index, name in enumerate(job["original"]["inputs"])}
    takes_strings = any("string" in str(port.get_element_type()) for port in compiled.inputs)
    if job["decodes"] and not takes_strings:  # the picture was encoded without loss
        pixels = np.fromfile(job["pixels"], np.uint8).reshape(*job["size"], 3)[:: 1 - 2 * call]
        given = {name: pixels if value.dtype.kind == "S" else value for name, value in given.items()}
    return given


def _run(job: dict[str, Any], model: Any, variation: str) -> list[dict[str, Any]]:
    saved, request, found = np.load(job["arrays"]), model.create_infer_request(), []
    for call in range(job["original"]["calls"]):
        results = dict(request.infer(_feed(model, _given(job, saved, call, model), _VARIATIONS[variation])).items())
        if job["detects"]:
            return [_described(port, value) for port, value in _own_class_masks(results, job["classes"]).items()]
        found += _gaps(job, saved, call, results)
    return found


if __name__ == "__main__":
    order = json.loads(Path(sys.argv[1]).read_text())
    if util.find_spec("openvino_tokenizers"):
        import_module("openvino_tokenizers")
    loaded = ov.Core().compile_model(order["ir"], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    Path(sys.argv[2]).write_text(json.dumps({name: _run(order, loaded, name) for name in order["variations"]}))
