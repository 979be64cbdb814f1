"""Where a TensorFlow graph stores its kernels and tables. Masks and other constants are left out."""

from collections.abc import Iterator
from pathlib import Path

from zoodoctor.readers.checkpoint import read_index
from zoodoctor.readers.files import File
from zoodoctor.readers.graph import Graph
from zoodoctor.readers.sniff import identify
from zoodoctor.readers.weight_range import StoredWeight, list_constants

_WEIGHTED = ("MatMul", "BatchMatMul", "Conv", "DepthwiseConv", "Einsum", "Gather")


def list_constant_kernels(graph: Graph, file: File) -> Iterator[StoredWeight]:
    nodes = graph.nodes
    read = [nodes[name] for node in nodes.values() if node.op.startswith(_WEIGHTED) for name in node.inputs]
    read += [nodes[name] for node in read if node.op == "Identity" for name in node.inputs]
    names = {node.name for node in read if node.op == "Const" and node.dtype == "float32"}
    yield from (weight for weight in list_constants(file) if weight.name in names)


def list_checkpoint_kernels(prefix: Path) -> Iterator[StoredWeight]:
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
