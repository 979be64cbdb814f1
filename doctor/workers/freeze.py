"""Freeze a graph with its checkpoint, or a SavedModel."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format

v1 = tf.compat.v1


def _read_graph(job: dict[str, Any]) -> Any:
    data = Path(job["graph"]).read_bytes()
    if job["format"] == "text":
        return text_format.Parse(data.decode(), v1.GraphDef())
    return v1.MetaGraphDef.FromString(data).graph_def if job["format"] == "meta" else v1.GraphDef.FromString(data)


def _assignment(graph: Any, node: Any, value: Any) -> Any:
    variable = graph.get_tensor_by_name(f"{node.name}:0")
    if node.op != "VarHandleOp":
        return v1.assign(variable, value)
    # TensorFlow's freezing fetches the value under this name, from a node that the outputs seldom need.
    tf.raw_ops.ReadVariableOp(resource=variable, dtype=node.attr["dtype"].type, name=f"{node.name}/Read/ReadVariableOp")
    return tf.raw_ops.AssignVariableOp(resource=variable, value=value)


def _with_checkpoint(job: dict[str, Any]) -> Any:
    """The nodes stay as their exporter wrote them, so that a converter of that time still reads them."""
    graph_def = v1.graph_util.extract_sub_graph(_read_graph(job), job["outputs"])
    for node in graph_def.node:
        node.device = ""
    values = tf.train.load_checkpoint(job["checkpoint"])
    with tf.Graph().as_default() as graph, v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        variables = [node for node in graph_def.node if node.op in ("Variable", "VariableV2", "VarHandleOp")]
        session.run([_assignment(graph, node, values.get_tensor(node.name)) for node in variables])
        return v1.graph_util.convert_variables_to_constants(session, graph_def, job["outputs"])


def _first_saved_model(job: dict[str, Any]) -> Any:
    with tf.Graph().as_default(), v1.Session() as session:
        meta = v1.saved_model.loader.load(session, job["tags"], job["graph"], clear_devices=True)
        return v1.graph_util.convert_variables_to_constants(session, meta.graph_def, job["outputs"])


def _second_saved_model(job: dict[str, Any]) -> Any:
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    model = tf.saved_model.load(job["graph"], tags=job["tags"])
    signature = model.signatures.get("serving_default") or model.signatures[min(model.signatures)]
    frozen = convert_variables_to_constants_v2(signature, lower_control_flow=False, aggressive_inlining=True)
    return frozen.graph.as_graph_def(add_shapes=True)


if __name__ == "__main__":
    order = json.loads(Path(sys.argv[1]).read_text())
    freezer = {"saved_model_1": _first_saved_model, "saved_model_2": _second_saved_model}.get(
        order["format"], _with_checkpoint
    )
    Path(order["target"]).write_bytes(freezer(order).SerializeToString())
    Path(sys.argv[2]).write_text("{}")
