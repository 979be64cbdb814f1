"""Frozen graphs, text graphs, meta graphs and SavedModels."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from zoodoctor.base import limits, paths, progress
from zoodoctor.base.errors import Damaged

from . import messages
from .files import File, Kind
from .graph import VARIABLE_OPS, Graph, Node, strip_port
from .text_graph import read_text_message
from .wire import WeightStripper

_MESSAGES = {
    Kind.GRAPH: "GraphDef",
    Kind.TEXT_GRAPH: "GraphDef",
    Kind.META_GRAPH: "MetaGraphDef",
    Kind.SAVED_MODEL: "SavedModel",
    Kind.TEXT_SAVED_MODEL: "SavedModel",
}
GRAPH_KINDS = frozenset(_MESSAGES)


class Signature(NamedTuple):
    inputs: dict[str, str]
    outputs: dict[str, str]
    """Each maps the signature's key to the name of a tensor."""


@dataclass(eq=False)
class MetaGraph:
    """A graph with what a meta graph or SavedModel says about it. A bare GraphDef says nothing."""

    graph_def: Any
    lines: dict[str, int] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    tensorflow: str | None = None
    collections: dict[str, int] = field(default_factory=dict)
    signatures: dict[str, Signature] = field(default_factory=dict)
    is_object_based: bool = False
    loader_nodes: tuple[str, ...] = ()
    """The nodes that a SavedModel's loader runs. They restore the variables and fill the tables."""
    file_name_nodes: tuple[str, ...] = ()
    """The nodes that the loader feeds with the paths of the model's own checkpoint and assets."""

    @cached_property
    def graph(self) -> Graph:
        nodes = {node.name: node for node in map(strip_port, self.graph_def.node)}
        functions = {function.signature.name: function for function in self.graph_def.library.function}
        return Graph(nodes, functions, self.lines)

    @cached_property
    def variables(self) -> list[Node]:
        """The graph's variables. They are found without building the graph, which most files never need."""
        return [strip_port(node) for node in self.graph_def.node if node.op in VARIABLE_OPS]

    @property
    def signature(self) -> Signature | None:
        served = {key: value for key, value in sorted(self.signatures.items()) if not key.startswith("__")}
        return served.get("serving_default") or next(iter(served.values()), None)


def read_graph_message(file: File, keeps_objects: bool = False) -> tuple[Any, dict[str, int]]:
    """Return the file's protobuf message without its weights, and for a text file the line of each node."""
    name = _MESSAGES[file.kind]
    if file.kind in (Kind.TEXT_GRAPH, Kind.TEXT_SAVED_MODEL):
        return read_text_message(file, name)
    limits.enforce_size_limit(file.display_path, file.size, limits.GRAPH_BYTES, "a graph file")
    with file.open() as stream:
        stripper = WeightStripper(stream, file.display_path, keeps_objects)
        data = stripper.strip(messages.get_message_class(name).DESCRIPTOR, 0, file.size)
    return messages.parse(name, data), {}


def read_meta_graphs(file: File) -> list[MetaGraph]:
    """Return every graph in the file, without weights. Only a SavedModel can hold several."""
    progress.announce(f"Reading {file.display_path}")
    message, lines = read_graph_message(file)
    if message.DESCRIPTOR.name == "GraphDef":
        found = [MetaGraph(message, lines)]
    elif message.DESCRIPTOR.name == "MetaGraphDef":
        found = [_describe_meta_graph(message, lines)]
    else:
        found = [_describe_meta_graph(meta, lines) for meta in message.meta_graphs]
    if not found or not all(meta.graph_def.node for meta in found):
        raise Damaged("it holds no graph")
    for meta in found:
        limits.enforce_count_limit(file.display_path, len(meta.graph_def.node), limits.NODES, "nodes")
    return found


def _describe_meta_graph(meta: Any, lines: dict[str, int]) -> MetaGraph:
    collections = {}
    for key, collection in meta.collection_def.items():
        kind = collection.WhichOneof("kind")
        collections[key] = len(getattr(collection, kind).value) if kind else 0
    signatures = {
        key: Signature(_read_tensor_names(signature.inputs), _read_tensor_names(signature.outputs))
        for key, signature in meta.signature_def.items()
    }
    info = meta.meta_info_def
    version = info.tensorflow_version or None
    object_based = "__saved_model_init_op" in signatures and any(
        node.op.endswith("PartitionedCall") for node in meta.graph_def.node
    )
    loading = _list_loader_nodes(meta), _list_file_name_nodes(meta)
    return MetaGraph(meta.graph_def, lines, tuple(info.tags), version, collections, signatures, object_based, *loading)


def _list_loader_nodes(meta: Any) -> tuple[str, ...]:
    names = [meta.saver_def.restore_op_name]
    for key in ("saved_model_main_op", "legacy_init_op"):
        if key in meta.collection_def:
            names += meta.collection_def[key].node_list.value
    if "__saved_model_init_op" in meta.signature_def:
        names += [tensor.name for tensor in meta.signature_def["__saved_model_init_op"].outputs.values()]
    return tuple(name.partition(":")[0] for name in names if name)


def _list_file_name_nodes(meta: Any) -> tuple[str, ...]:
    assets = list(meta.asset_file_def)
    if not assets and "saved_model_assets" in meta.collection_def:
        packed = meta.collection_def["saved_model_assets"].any_list.value
        assets = [messages.parse("AssetFileDef", item.value) for item in packed]
    inside = [asset for asset in assets if not paths.is_absolute(asset.filename) and ".." not in asset.filename]
    names = [meta.saver_def.filename_tensor_name, *(asset.tensor_info.name for asset in inside)]
    return tuple(name.partition(":")[0] for name in names if name)


def read_object_functions(file: File) -> list[str]:
    """Return the functions that a SavedModel's Python objects hold."""
    model, _ = read_graph_message(file, keeps_objects=True)
    return [name for meta in model.meta_graphs for name in meta.object_graph_def.concrete_functions]


def _read_tensor_names(tensors: Any) -> dict[str, str]:
    return {key: tensors[key].name for key in sorted(tensors)}


def check_wiring(graph: Graph) -> None:
    """A file cut between two nodes, or with a changed name, still parses. Its edges give it away."""
    for node in graph:
        if not node.name or not node.op.replace("_", "").replace(">", "").isalnum():
            raise Damaged(f"the node '{node.name}' has no valid name or operation", graph.lines.get(node.name))
        for source in node.inputs + node.controls:
            if source not in graph.nodes:
                raise Damaged(f"{node.name} reads from {source}, which is not in it", graph.lines.get(node.name))
