"""From a model's files to a frozen graph whose outputs are nodes under the names that the user knows."""

from __future__ import annotations

import os
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format


def unpacked(archive: str, inside: str, scratch: str) -> str:
    folder = tempfile.mkdtemp(dir=scratch)
    if zipfile.is_zipfile(archive):
        shutil.unpack_archive(archive, folder, "zip")
    else:
        shutil.unpack_archive(archive, folder, "tar", filter="data")
    return os.path.join(folder, inside)


def exported(path: str, scratch: str) -> str:
    """As a SavedModel without training behaviour: model.export() would leave augmentation on."""
    import keras

    model, archive = keras.saving.load_model(path, compile=False), keras.export.ExportArchive()
    specs = [tf.TensorSpec(given.shape, given.dtype, given.name) for given in model.inputs]
    archive.track(model)
    archive.add_endpoint("serve", lambda *x: model(list(x) if x[1:] else x[0], training=False), specs)
    archive.write_out(f"{scratch}/export", verbose=False)
    return f"{scratch}/export"


def exported_by_keras_2(path: str, scratch: str) -> str:
    import tf_keras

    tf_keras.models.load_model(path, compile=False).save(f"{scratch}/export")
    return f"{scratch}/export"


def signatures_of(loaded: Any) -> dict[str, Any]:
    """Where it has none, the functions that were saved with it, each for the one input that it was traced with."""
    if loaded.signatures:
        return dict(loaded.signatures)
    saved = {name: getattr(value, "concrete_functions", ()) for name, value in sorted(vars(loaded).items())}
    return {name: traced[0] for name, traced in saved.items() if traced and not name.startswith("_default")}


def with_one_signature(path: str, key: str, scratch: str) -> str:
    loaded = tf.saved_model.load(path)
    tf.saved_model.save(loaded, f"{scratch}/signed", signatures={"serving_default": signatures_of(loaded)[key]})
    return f"{scratch}/signed"


def ending_in(graph: Any, outputs: dict[str, str]) -> tuple[Any, list[str]]:
    """What these tensors need, each behind a node with its key as the name."""
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(graph, name="")
    nodes, names = {node.name for node in graph.node}, []
    for key, tensor in outputs.items():
        names.append(key if key not in nodes or tensor == f"{key}:0" else f"{key}_out")
        if names[-1] not in nodes:
            end = graph.node.add(name=names[-1], op="Identity", input=[tensor])
            end.attr["T"].type = imported.get_tensor_by_name(tensor).dtype.base_dtype.as_datatype_enum
    return tf.compat.v1.graph_util.extract_sub_graph(graph, names), names


def frozen_signature(path: str, key: str) -> tuple[Any, list[str]]:
    """As convert_variables_to_constants_v2 does, without the new function, which takes most of its time."""
    from tensorflow.python.framework import convert_to_constants as freezing

    loaded = tf.saved_model.load(path)
    function = loaded.signatures[key]
    inlined = freezing._FunctionConverterDataInEager(function, lower_control_flow=False, aggressive_inlining=True)
    tensors = dict(zip(sorted(function.structured_outputs), (tensor.name for tensor in function.outputs)))  # noqa: B905
    return ending_in(freezing._replace_variables_by_constants(inlined)[0], tensors)


def frozen_session(path: str, tags: list[str], outputs: dict[str, str]) -> tuple[Any, list[str]]:
    """Of a TensorFlow 1 SavedModel."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph = tf.compat.v1.saved_model.loader.load(session, tags, path, clear_devices=True).graph_def
        ends = [tensor.partition(":")[0] for tensor in outputs.values()]
        return ending_in(tf.compat.v1.graph_util.convert_variables_to_constants(session, graph, ends), outputs)


def frozen_checkpoint(path: str, prefix: str, outputs: dict[str, str]) -> tuple[Any, list[str]]:
    data, v1 = Path(path).read_bytes(), tf.compat.v1
    if path.endswith(".meta"):
        graph = v1.MetaGraphDef.FromString(data).graph_def
    else:
        graph = text_format.Parse(data, v1.GraphDef()) if path.endswith("txt") else v1.GraphDef.FromString(data)
    graph = v1.graph_util.extract_sub_graph(graph, [tensor.partition(":")[0] for tensor in outputs.values()])
    values = tf.train.load_checkpoint(prefix)
    for node in graph.node:
        node.device = ""
        if node.op in ("Variable", "VariableV2", "VarHandleOp"):
            value = tf.make_tensor_proto(values.get_tensor(node.name))
            node.CopyFrom(v1.NodeDef(name=node.name, op="Const"))
            node.attr["value"].tensor.CopyFrom(value)
            node.attr["dtype"].type = value.dtype
        elif node.op == "ReadVariableOp":
            node.CopyFrom(v1.NodeDef(name=node.name, op="Identity", input=node.input, attr={"T": node.attr["dtype"]}))
    return ending_in(graph, outputs)


def read_graph(path: str, is_text: bool, outputs: dict[str, str]) -> tuple[Any, list[str]]:
    data, graph = Path(path).read_bytes(), tf.compat.v1.GraphDef()
    return ending_in(text_format.Parse(data, graph) if is_text else graph.FromString(data), outputs)
