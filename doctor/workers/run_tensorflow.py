"""Make the inputs, and run the original model on them. Both are saved whole, as arrays."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format

Specs = dict[str, Any]
"""Each input's type and shape."""
Runner = Callable[[dict[str, Any]], dict[str, Any]]
_GUESSES = ((32, 10), (32, 2), (1, 2), (224, 2), (3, 1))
"""For an open size, and for the end of the integers' range. The first that the model takes is used."""


def _input(job: dict[str, Any], name: str, spec: Any, guess: tuple[int, int], call: int) -> Any:
    dtype, sizes = spec
    pixels = np.fromfile(job["pixels"], np.uint8).reshape(*job["size"], 3)[:: 1 - 2 * call]
    if dtype is tf.string:
        encoded = tf.io.encode_png(pixels).numpy() if job["decodes"] else b"the red cat"
        return np.full([size or 1 for size in sizes or ()], encoded, object)
    kind = np.dtype(dtype.as_numpy_dtype)
    if sizes is None:
        sizes = {10: [1, None, None, 3], 2: [1, None, None, 1] if guess[0] > 1 else [1, 1]}.get(guess[1], [None])
    if len(sizes) == 4 and sizes[3] == 3 and (kind.kind in "fu" or kind == np.int8):
        rows, columns = (np.arange(size or own) * own // (size or own) for size, own in zip(sizes[1:3], job["size"]))  # noqa: B905
        batch = np.repeat(pixels[rows][:, columns][None], sizes[0] or 1, 0)
        # A detector normalises by itself; other float models mostly want 0 to 1.
        if kind == np.int8:
            return (batch.astype(int) - 128).astype(kind)
        return (batch / (1 if job["detects"] or kind.kind == "u" else 255)).astype(kind)
    if not sizes and re.search("keep|rate|training|phase", name):  # so that dropout is off
        return kind.type("keep" in name)
    shape = [size or (guess[0] if axis else 1) for axis, size in enumerate(sizes)]
    low, high = (-128, 128) if kind == np.int8 else (0, {"f": 1, "b": 2}.get(kind.kind, guess[1]))
    values = np.random.RandomState(call).uniform(low, high, shape)
    return (values if kind.kind == "f" else np.floor(values)).astype(kind)


def _spec(tensor: Any) -> Any:
    return tensor.dtype, None if tensor.shape.rank is None else tensor.shape.as_list()


def _signature(job: dict[str, Any]) -> tuple[Specs, Runner]:
    model = tf.saved_model.load(job["graph"], tags=job["tags"])
    key = job["signature"] or ("serving_default" if "serving_default" in model.signatures else min(model.signatures))
    specs = {name: _spec(spec) for name, spec in model.signatures[key].structured_input_signature[1].items()}
    return specs, lambda feed: model.signatures[key](**{name: tf.constant(value) for name, value in feed.items()})


def _lite(job: dict[str, Any]) -> tuple[Specs, Runner]:
    interpreter = tf.lite.Interpreter(job["graph"])
    interpreter.allocate_tensors()
    inputs = {given["name"]: given for given in interpreter.get_input_details()}

    def run(feed: dict[str, Any]) -> dict[str, Any]:
        for name, value in feed.items():
            interpreter.set_tensor(inputs[name]["index"], value)
        interpreter.invoke()
        return {end["name"]: interpreter.get_tensor(end["index"]) for end in interpreter.get_output_details()}

    job["steps"] = {
        end["name"]: 1 if end["quantization"][0] else _last_step(interpreter)
        for end in interpreter.get_output_details()
    }
    return {name: (tf.as_dtype(given["dtype"]), given["shape"].tolist()) for name, given in inputs.items()}, run


def _last_step(interpreter: Any) -> float:
    """Of the quantised tensor that a float output is made from."""
    scales = [t["quantization"][0] for t in interpreter.get_tensor_details() if t["dtype"] in (np.int8, np.uint8)]
    return float(scales[-1]) if scales else 0.0


def _session(job: dict[str, Any]) -> tuple[Specs, Runner]:
    session, v1 = tf.compat.v1.Session(graph=tf.Graph()), tf.compat.v1
    ends = [tensor.partition(":")[0] for tensor in job["outputs"].values()]
    with session.graph.as_default():
        if job["format"] == "saved_model_1":
            graph = v1.saved_model.loader.load(session, job["tags"], job["graph"], clear_devices=True).graph_def
            graph = v1.graph_util.extract_sub_graph(graph, ends)
        else:
            data = Path(job["graph"]).read_bytes()
            graph = text_format.Parse(data, v1.GraphDef()) if job["format"] == "text" else v1.GraphDef.FromString(data)
            graph = v1.graph_util.extract_sub_graph(graph, ends)
            tf.import_graph_def(graph, name="")
    names = [node.name for node in graph.node if node.op == "Placeholder"]
    specs = {name: _spec(session.graph.get_tensor_by_name(f"{name}:0")) for name in names}
    return specs, lambda feed: session.run(job["outputs"], {f"{name}:0": value for name, value in feed.items()})


def _calls(job: dict[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any]]] | str:
    """Inputs and outputs of each call, or why TensorFlow takes none of the inputs."""
    specs, run = {"saved_model_2": _signature, "tflite": _lite}.get(job["format"], _session)(job)
    refusals = []
    for guess in _GUESSES:
        try:
            count = 1 if job["detects"] else 2  # the second shows lost state
            feeds = [
                {name: _input(job, name, spec, guess, call) for name, spec in specs.items()} for call in range(count)
            ]
            return [(feed, {key: np.asarray(value) for key, value in run(feed).items()}) for feed in feeds]
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError, ValueError) as error:
            refusals.append(re.sub(r"\s+", " ", str(error))[-300:])
    return refusals[0]


if __name__ == "__main__":
    order = json.loads(Path(sys.argv[1]).read_text())
    calls = _calls(order)
    if isinstance(calls, str):
        Path(sys.argv[2]).write_text(json.dumps({"rejected": calls}))
        sys.exit()
    inputs, outputs = list(calls[0][0]), [key for key in calls[0][1] if key in (order["outputs"] or calls[0][1])]
    arrays: dict[str, Any] = {}
    for number, (fed, results) in enumerate(calls):
        arrays |= {f"in_{number}_{index}": np.asarray(fed[name]) for index, name in enumerate(inputs)}
        arrays |= {f"out_{number}_{index}": results[key] for index, key in enumerate(outputs)}
    np.savez(order["arrays"], **{name: a.astype(bytes) if a.dtype == object else a for name, a in arrays.items()})
    first = {key: calls[0][1][key] for key in outputs if order["detects"]}
    found = {key: {"shape": list(array.shape), "values": array.ravel().tolist()} for key, array in first.items()}
    described = {"inputs": inputs, "outputs": outputs, "calls": len(calls), "steps": order.get("steps", {})}
    Path(sys.argv[2]).write_text(json.dumps({**described, "detections": found}))
