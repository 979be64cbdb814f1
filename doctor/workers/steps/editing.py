"""Changes to a frozen graph."""

from __future__ import annotations

from typing import Any

import tensorflow as tf


def without_control_edges(graph: Any) -> None:
    for node in graph.node:
        node.input[:] = [source for source in node.input if not source.startswith("^")]


def as_placeholder(node: Any, dtype: Any, shape: list[int | None]) -> None:
    node.CopyFrom(tf.compat.v1.NodeDef(name=node.name, op="Placeholder"))
    node.attr["dtype"].type = dtype
    node.attr["shape"].shape.CopyFrom(tf.TensorShape(shape).as_proto())


def with_pixel_input(graph: Any, outputs: list[str]) -> Any:
    """Each decoder becomes an input that takes its result: RGB bytes, as height, width and channels."""
    for node in graph.node:
        if node.op in ("DecodeJpeg", "DecodePng", "DecodeBmp", "DecodeImage"):
            as_placeholder(node, tf.uint8.as_datatype_enum, [None, None, node.attr["channels"].i or 3])
    without_control_edges(graph)
    return tf.compat.v1.graph_util.extract_sub_graph(graph, outputs)


def cut_before(graph: Any, outputs: list[str], operations: list[str]) -> dict[str, str]:
    """The last tensors that can be computed from the input without these operations."""
    without_control_edges(graph)
    varying: set[str] = set()
    lost: set[str] = set()
    ends: dict[str, str] = {}
    for node in in_order(graph):
        sources = {tensor: tensor.partition(":")[0] for tensor in node.input}
        if node.op in operations or lost & set(sources.values()):
            lost.add(node.name)
            kept = (tensor for tensor, name in sources.items() if name in varying)
            ends |= {tensor.replace(":", "_"): tensor if ":" in tensor else f"{tensor}:0" for tensor in kept}
        elif node.op == "Placeholder" or (node.op != "Shape" and varying & set(sources.values())):
            varying.add(node.name)
    return ends | {name: f"{name}:0" for name in outputs if name not in lost}


def in_order(graph: Any) -> list[Any]:
    """Each node after those that it reads, but for the edges that close a loop."""
    from graphlib import TopologicalSorter

    nodes = {node.name: node for node in graph.node}
    edges = {name: [s.lstrip("^").partition(":")[0] for s in node.input] for name, node in nodes.items()}
    edges |= {name: [] for name, node in nodes.items() if node.op == "NextIteration"}
    return [nodes[name] for name in TopologicalSorter(edges).static_order()]
