"""A graph with its weights and texts replaced, and the constants that shapes depend on kept."""

import math
import re
from typing import Any

from zoodoctor.readers import messages
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.text_graph import read_text_message
from zoodoctor.readers.wire import WeightStripper

FILLER = 0.01
_MOST_KEPT = 8
"""A float constant up to this size is a setting, such as a scale, unless a layer reads it."""
_MOST_INDICES = 512
_LAYERS = re.compile(r"Conv|MatMul|BiasAdd|BatchNorm|Einsum|Assign|FakeQuant|Dequantize")
_WEIGHT_NAMES = re.compile(r"(?i)bias|kernel|weight|gamma|beta|moving_|ReadVariableOp")
_SAVERS = ("SaveV2", "RestoreV2")
_MESSAGES = {Kind.META_GRAPH: "MetaGraphDef", Kind.SAVED_MODEL: "SavedModel", Kind.TEXT_SAVED_MODEL: "SavedModel"}


def weightless(file: File) -> Any:
    """A SavedModel for a SavedModel, and a GraphDef for any other graph."""
    name = _MESSAGES.get(file.kind, "GraphDef")
    if file.kind in (Kind.TEXT_GRAPH, Kind.TEXT_SAVED_MODEL):
        message, _ = read_text_message(file, name)
    else:
        with file.open() as stream:
            descriptor = messages.message_class(name).DESCRIPTOR
            message = messages.parse(name, WeightStripper(stream, file.shown, True).strip(descriptor, 0, file.size))
    message.DiscardUnknownFields()
    if name != "SavedModel":
        graph = message.graph_def if name == "MetaGraphDef" else message
        _empty_graph(graph)
        return graph
    for meta in message.meta_graphs:
        _empty_graph(meta.graph_def)
        meta.ClearField("asset_file_def")
        for key in [key for key in meta.collection_def if not re.search("variables|_op$|_context$|initializer", key)]:
            del meta.collection_def[key]
        for node in meta.object_graph_def.nodes:
            if node.HasField("user_object"):
                node.user_object.ClearField("metadata")
    return message


def _empty_graph(graph: Any) -> None:
    graph.ClearField("debug_info")
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        readers: dict[str, list[Any]] = {}
        for node in nodes:
            for source in node.input:
                readers.setdefault(source.partition(":")[0], []).append(node)
        for node in nodes:
            node.ClearField("experimental_debug_info")
            node.ClearField("device")
            direct = readers.get(node.name, [])
            users = [
                user.op for one in direct for user in (readers.get(one.name, []) if one.op == "Identity" else [one])
            ]
            names_variables = any(one.op in _SAVERS and one.input[0].partition(":")[0] != node.name for one in direct)
            is_weight = bool(
                _LAYERS.search(" ".join(users))
                or _WEIGHT_NAMES.search(node.name.rpartition("/")[2])
                or "ReadVariableOp" in node.name
            )
            for key, value in node.attr.items():
                if value.HasField("tensor") and not names_variables:
                    _empty_tensor(value.tensor, is_weight)
                elif len(value.s) > 200 or (key in ("shared_name", "token", "metadata") and node.op != "VarHandleOp"):
                    value.s = b""


def _empty_tensor(tensor: Any, is_weight: bool) -> None:
    kind, count = messages.type_name(tensor.dtype), math.prod(dim.size for dim in tensor.tensor_shape.dim)
    is_index = kind in ("int32", "int64", "bool")
    if kind != "string" and (count <= _MOST_INDICES if is_index else count <= _MOST_KEPT and not is_weight):
        return
    for field, _ in tensor.ListFields():
        if field.name not in ("dtype", "tensor_shape"):
            tensor.ClearField(field.name)
    if kind == "string":
        tensor.string_val.extend([b""] if count == 1 else [b"%d" % index for index in range(min(count, 20_000))])
    elif kind in ("float32", "float64"):
        (tensor.float_val if kind == "float32" else tensor.double_val).append(FILLER)
