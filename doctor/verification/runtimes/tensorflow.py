"""Runs the original in TensorFlow."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from zoodoctor.cures.core.freezing import freeze_session, load_saved_model
from zoodoctor.cures.core.graphs import (
    GraphDef,
    NodeDef,
    find_reachable,
    get_node_name,
    import_graph,
    list_data_inputs,
    list_readers,
    list_results,
)
from zoodoctor.cures.core.libraries import Tensor, tf
from zoodoctor.cures.core.plan import Declined, Step, Work
from zoodoctor.workers.arrays import Arrays

from .perturbing import Shaker
from .records import Interface, IrLayer, Noise, Perturbation, PortSpec

_SHAPE_READERS = ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")


@dataclass(frozen=True)
class TensorFlowModel:
    path: str
    freezing: tuple[Step, ...]
    """The steps that make a frozen graph of it."""
    signature: str | None = None
    """The signature of a SavedModel. That runs as it is, without being frozen."""
    tags: tuple[str, ...] = ()
    has_state: bool = False

    def describe(self) -> Interface:
        loaded = _load(self)
        inputs, outputs = (
            tuple(_describe_tensor(key, loaded.session.graph.get_tensor_by_name(name)) for key, name in ends.items())
            for ends in (loaded.inputs, loaded.outputs)
        )
        graph = loaded.session.graph.as_graph_def() if self.signature is None else loaded.meta.graph_def
        nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
        halves = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)
        is_coarse = any(
            node.op.startswith("FakeQuant") or (node.op == "Cast" and node.attr["DstT"].type in halves)
            for node in nodes
        )
        keys = self._list_table_keys() if any(node.op.startswith("LookupTableFind") for node in nodes) else []
        words = tuple(key for key in keys if isinstance(key, bytes))
        ids = tuple(key for key in keys if isinstance(key, int))
        return Interface(inputs, outputs, is_coarse, has_state=self.has_state, words=words, ids=ids)

    def _list_table_keys(self) -> list[Any]:
        try:
            tables = [node for node in _freeze(self).graph.node if node.op == "Const" and node.name.endswith("/keys")]
        except Declined:
            return []
        return [
            key for node in tables for key in sorted(tf.make_ndarray(node.attr["value"].tensor).ravel().tolist())[:200]
        ]

    def list_layers(self) -> list[IrLayer]:
        work = _freeze(self)
        nodes = {node.name: node for node in work.graph.node}
        keys = {node: key for key, node in work.outputs.items()}
        varying = _find_varying_nodes(nodes)
        waits = {
            name: [] if node.op == "NextIteration" else map(get_node_name, node.input) for name, node in nodes.items()
        }
        layers: dict[str, IrLayer] = {}
        weights: dict[str, float] = {}
        depths: dict[str, tuple[str, ...]] = {}
        for name in TopologicalSorter(waits).static_order():
            node = nodes[name]
            sources = [get_node_name(tensor) for tensor in list_data_inputs(node)]
            constants = [weights.get(source, 0) for source in sources if source not in layers]
            weights[name] = max([_find_largest_value(node), *constants])
            depths[name] = _measure_depth(node, nodes, depths)
            if name not in varying:
                continue
            kinds = [tf.as_dtype(kind) for _, kind in list_results(node)[:1]]
            is_flow = node.op.startswith(("TensorArray", "Exit")) and "Gather" not in node.op
            is_number = any(kind.is_floating or kind.is_integer or kind.is_bool for kind in kinds)
            layers[name] = IrLayer(
                name,
                node.op,
                inputs=tuple(source for source in sources if source in layers),
                aliases=(keys[name],) if name in keys else (),
                is_float=any(kind.is_floating for kind in kinds),
                largest_weight=weights[name],
                can_be_read=is_number and not depths[name] and not is_flow,
            )
        return list(layers.values())

    def start(self, perturbation: Perturbation | None, layers: tuple[str, ...]) -> Callable[[Arrays], Arrays]:
        if self.has_state:
            _load.cache_clear()
        # Freezing drops the state, so such a model is shaken through its inputs alone.
        is_frozen = layers or (perturbation and not self.has_state)
        loaded = _load_frozen(self, perturbation) if is_frozen else _load(self)
        fetches = {name: f"{name}:0" for name in layers} or loaded.outputs
        shaker = perturbation and Shaker(perturbation)

        def call(feed: Arrays) -> Arrays:
            given = {loaded.inputs[key]: value for key, value in feed.items() if key in loaded.inputs}
            if shaker:
                given = {name: shaker.shake_input(value) for name, value in given.items()}
            try:
                return dict(loaded.session.run(fetches, given))
            except tf.errors.OpError as error:
                lines = [line.strip() for line in error.message.splitlines() if line.strip() and "[[" not in line]
                raise RuntimeError(lines[-1] if lines else type(error).__name__) from None

        return call


def _find_varying_nodes(nodes: dict[str, NodeDef]) -> set[str]:
    """Return the nodes that depend on an input's values, and not only on its shape."""
    readers = list_readers(node for node in nodes.values() if node.op not in _SHAPE_READERS)
    return find_reachable(readers, [name for name, node in nodes.items() if node.op == "Placeholder"])


def _find_largest_value(node: NodeDef) -> float:
    if node.op != "Const" or node.attr["dtype"].type != tf.float32.as_datatype_enum:
        return 0
    values = np.abs(tf.make_ndarray(node.attr["value"].tensor))
    return float(values[np.isfinite(values)].max(initial=0))


def _measure_depth(node: NodeDef, nodes: dict[str, NodeDef], depths: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    """Return the TensorFlow 1 loops and branches that a node lies in. Its value cannot be fetched there."""
    around = max((depths.get(get_node_name(name), ()) for name in node.input), key=len, default=())
    closes_loop = any(nodes[get_node_name(name)].op in ("NextIteration", "LoopCond") for name in node.input)
    if node.op == "Enter" or (node.op == "Switch" and not closes_loop):
        return (*around, node.op)
    return around[:-1] if node.op == "Exit" or (node.op == "Merge" and not closes_loop) else around


@dataclass
class _Loaded:
    session: Any
    inputs: dict[str, str]
    outputs: dict[str, str]
    meta: Any = None


def _describe_tensor(key: str, tensor: Tensor) -> PortSpec:
    shape = None if tensor.shape.rank is None else tuple(-1 if size is None else size for size in tensor.shape)
    return PortSpec((key, tensor.name), tensor.dtype.base_dtype.name, shape)


@lru_cache(1)
def _load(model: TensorFlowModel) -> _Loaded:
    if model.signature is None:
        return _load_frozen(model, None)
    session, meta = load_saved_model(model.path, model.tags)
    signed = meta.signature_def[model.signature]
    inputs, outputs = ({key: ends[key].name for key in sorted(ends)} for ends in (signed.inputs, signed.outputs))
    return _Loaded(session, inputs, outputs, meta)


@lru_cache(1)
def _freeze(model: TensorFlowModel) -> Work:
    work = Work(model.path, ".", ".")
    if model.signature is not None:
        freeze_session(work, _load(model).session, _load(model).meta, model.signature)
    else:
        for step in model.freezing:
            step.apply(work)
    return work


@lru_cache(9)
def _load_frozen(model: TensorFlowModel, perturbation: Perturbation | None) -> _Loaded:
    work, graph = _freeze(model), tf.compat.v1.GraphDef()
    graph.CopyFrom(work.graph)
    config = tf.compat.v1.ConfigProto()
    if perturbation:
        _shake_constants(graph, perturbation)
    # Optimising a graph takes longer than the few calls that follow.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    session = tf.compat.v1.Session(graph=import_graph(graph), config=config)
    inputs = {node.name: f"{node.name}:0" for node in graph.node if node.op == "Placeholder"}
    if model.signature is not None:
        inputs |= {key: name for key, name in _load(model).inputs.items() if name in inputs.values()}
    return _Loaded(session, inputs, {key: f"{node}:0" for key, node in work.outputs.items()})


def _shake_constants(graph: GraphDef, perturbation: Perturbation) -> None:
    shaker = Shaker(perturbation)
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        divisors = {get_node_name(node.input[1]) for node in nodes if node.op == "RealDiv"}
        summands = {
            get_node_name(name)
            for node in nodes
            if node.op in ("Add", "AddV2", "Sub", "BiasAdd")
            for name in node.input
        }
        for node in nodes:
            if node.op == "Const" and node.attr["dtype"].type == tf.float32.as_datatype_enum:
                tensor = node.attr["value"].tensor
                is_divisor = node.name in divisors and perturbation.noise is Noise.FP16_WEIGHTS
                shaken = shaker.shake_constant(tf.make_ndarray(tensor), is_divisor, node.name in summands)
                tensor.CopyFrom(tf.make_tensor_proto(shaken))
