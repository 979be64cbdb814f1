"""Make the inputs, and run the original model on them."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format


def _input(spec: dict[str, Any]) -> Any:
    shape, dtype = spec["shape"], np.dtype(spec["dtype"])
    if spec["pixels"]:
        pixels = np.broadcast_to(np.fromfile(spec["pixels"], np.uint8).reshape(shape[1:]), shape)
        return (pixels / spec["divisor"]).astype(dtype)
    return np.random.RandomState(0).uniform(0, 1 if dtype.kind == "f" else 2, shape).astype(dtype)


def _run(job: dict[str, Any], feed: dict[str, Any]) -> dict[str, Any]:
    if job["format"] == "saved_model_2":
        model = tf.saved_model.load(job["graph"], tags=job["tags"])
        signature = model.signatures.get("serving_default") or model.signatures[min(model.signatures)]
        keys = {key.lower(): key for key in signature.structured_input_signature[1]}
        result = signature(**{keys.get(name.lower(), name): tf.constant(value) for name, value in feed.items()})
        return {key: result[key].numpy() for key in job["outputs"]}
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        if job["format"] == "saved_model_1":
            tf.compat.v1.saved_model.loader.load(session, job["tags"], job["graph"], clear_devices=True)
        else:
            data, graph_def = Path(job["graph"]).read_bytes(), tf.compat.v1.GraphDef()
            _ = (
                text_format.Parse(data.decode(), graph_def)
                if job["format"] == "text"
                else graph_def.ParseFromString(data)
            )
            tf.import_graph_def(
                tf.compat.v1.graph_util.extract_sub_graph(graph_def, list(job["outputs"].values())), name=""
            )
        fetches = {key: f"{node}:0" for key, node in job["outputs"].items()}
        return dict(session.run(fetches, {f"{name}:0": value for name, value in feed.items()}))


def _described(value: Any, most: int) -> dict[str, Any]:
    array = np.asarray(value, np.float64)
    return {"shape": list(array.shape), "values": array.ravel()[:: -(-array.size // most) or 1].tolist()}


if __name__ == "__main__":
    order = json.loads(Path(sys.argv[1]).read_text())
    inputs = {name: _input(spec) for name, spec in order["inputs"].items()}
    np.savez(order["saved_inputs"], *inputs.values())
    outputs = {key: _described(value, order["most_values"]) for key, value in _run(order, inputs).items()}
    Path(sys.argv[2]).write_text(json.dumps(outputs))
