"""The weights of a model that compression to FP16 would change."""

from collections.abc import Iterator
from itertools import groupby

from zoodoctor.base.errors import Damaged
from zoodoctor.readers.checkpoint import read_index
from zoodoctor.readers.files import Kind
from zoodoctor.readers.sniff import identify
from zoodoctor.readers.weight_range import StoredWeight, find_clamped_value, list_constants

from .formats.tflite import TfliteModel
from .graph_model import GraphModel
from .model import Model

_WEIGHTED = ("MatMul", "BatchMatMul", "Conv", "DepthwiseConv", "Einsum", "Gather")


def find_clamped_weights(model: Model) -> Iterator[tuple[StoredWeight, float]]:
    """Yield the kernels and tables that FP16 would clamp. A mask of -1e9 still does its job at -65504."""
    try:
        for file, weights in groupby(_list_kernels(model), lambda weight: weight.file):
            with file.open() as stream:
                yield from ((weight, value) for weight in weights if (value := find_clamped_value(weight, stream)))
    except Damaged:
        return


def _list_kernels(model: Model) -> Iterator[StoredWeight]:
    if isinstance(model, TfliteModel) and model.content:
        for tensor in model.content.tensors:
            if tensor.dtype == "float32" and len(tensor.shape) >= 2 and min(tensor.shape[0], tensor.shape[-1]) > 1:
                yield StoredWeight(tensor.name, model.file, tensor.offset, tensor.size)
    elif isinstance(model, GraphModel) and model.served and model.file.kind is Kind.GRAPH:
        nodes = model.served.graph.nodes
        read = [nodes[name] for node in nodes.values() if node.op.startswith(_WEIGHTED) for name in node.inputs]
        read += [nodes[name] for node in read if node.op == "Identity" for name in node.inputs]
        names = {node.name for node in read if node.op == "Const" and node.dtype == "float32"}
        yield from (weight for weight in list_constants(model.file) if weight.name in names)
    elif isinstance(model, GraphModel):
        yield from _list_variables(model)


def _list_variables(model: GraphModel) -> Iterator[StoredWeight]:
    prefix = model.path / "variables" / "variables" if model.is_saved_model else model.path.with_suffix("")
    if not (path := prefix.with_name(f"{prefix.name}.index")).is_file():
        return
    index = read_index(identify(path, path.name))
    for shard in range(index.shards):
        if (path := prefix.with_name(f"{prefix.name}.data-{shard:05}-of-{index.shards:05}")).is_file():
            file = identify(path, path.name)
            for tensor in index.tensors.values():
                is_kernel = (
                    tensor.dtype == "float32" and len(tensor.shape) >= 2 and "optimizer" not in tensor.name.lower()
                )
                if is_kernel and tensor.shard == shard and 0 <= tensor.offset <= file.size - tensor.size:
                    yield StoredWeight(tensor.name.partition("/.ATTRIBUTES")[0], file, tensor.offset, tensor.size)
