"""Run a frozen graph and an IR on one input, and compare every tensor that both know by name."""

from __future__ import annotations

import json
import re
import runpy
import sys
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import tensorflow as tf

_UNCOMPARED = ("Const", "Placeholder", "NoOp", "Assert", "Identity")


def _plain(name: str) -> str:
    """Freezing and the converter name a called function's nodes with different prefixes."""
    return re.sub(r"^((Stateful)?PartitionedCall(_\d+)?/|Func/)+|:0$", "", name)


def _outside_loops(graph: Any) -> list[Any]:
    """In the order of computation, and only those that depend on an input."""
    nodes = {node.name: node for node in graph.node}
    edges = {name: _sources(node) * (node.op != "NextIteration") for name, node in nodes.items()}
    inside: set[str] = set()
    varying: set[str] = set()
    found = []
    for name in TopologicalSorter(edges).static_order():
        op, sources = nodes[name].op, set(edges[name])
        leaves = op == "Exit" or (op == "Merge" and all(nodes[source].op != "Enter" for source in sources))
        if op in ("Enter", "Switch") or (sources & inside and not leaves):
            inside.add(name)
        if op == "Placeholder" or sources & varying:
            varying.add(name)
            found.append((nodes[name], name not in inside))
    return found


def _sources(node: Any) -> list[str]:
    return [source.partition(":")[0] for source in node.input if not source.startswith("^")]


def _error(expected: Any, actual: Any) -> float | None:
    """The converter may have moved a name to the same values with the channels first."""
    forms = [actual, np.moveaxis(actual, 1, -1)] if actual.ndim > 2 else [actual]
    expected = expected.astype(np.result_type(expected, np.float32), copy=False)
    gaps = [np.abs(form - expected).max() for form in forms if form.shape == expected.shape and form.size]
    if not gaps:
        return None
    largest = np.fmax.reduce(np.abs(expected), axis=None, initial=1e-3)
    return float(min(np.nan_to_num(np.nan_to_num(gaps, nan=1e9).min() / largest, nan=1e6), 1e6))


def _largest_weight(node: Any, nodes: dict[str, Any]) -> float:
    sources = [nodes[name] for name in _sources(node)]
    for source in sources:  # the list grows meanwhile
        sources += [nodes[name] for name in _sources(source)] if source.op == "Identity" else []
    arrays = [tf.make_ndarray(source.attr["value"].tensor) for source in sources if source.op == "Const"]
    return max((float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in arrays if a.dtype == np.float32), default=0.0)


def _compared(job: dict[str, Any]) -> list[dict[str, Any]]:
    if job["script"]:  # it freezes the model; here, so that TensorFlow starts once
        folder = str(Path(job["script"]).parent)
        runpy.run_path(job["script"])["main"](folder, folder)
    graph, model = tf.compat.v1.GraphDef.FromString(Path(job["graph"]).read_bytes()), ov.Core().read_model(job["ir"])
    ports = {_plain(name): port for op in model.get_ordered_ops() for port in op.outputs() for name in port.get_names()}
    ordered, saved = _outside_loops(graph), np.load(job["arrays"])
    names = [n.name for n, is_outside in ordered if is_outside and _plain(n.name) in ports and n.op not in _UNCOMPARED]
    ends = dict(zip(names, model.add_outputs([ports[_plain(name)] for name in names])))  # noqa: B905
    given = {name.lower(): saved[f"in_0_{index}"] for index, name in enumerate(job["inputs"])}

    def value_for(*known: str) -> Any:
        return next((given[_plain(name).lower()] for name in known if _plain(name).lower() in given), saved["in_0_0"])

    unoptimised = tf.compat.v1.ConfigProto()  # for one run, optimising costs more than it saves
    unoptimised.graph_options.rewrite_options.disable_meta_optimizer = True
    unoptimised.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    with tf.Graph().as_default(), tf.compat.v1.Session(config=unoptimised) as session:
        tf.import_graph_def(graph, name="")
        feed = {f"{node.name}:0": value_for(node.name) for node in graph.node if node.op == "Placeholder"}
        expected = session.run({name: f"{name}:0" for name in names}, feed)
    compiled = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    actual = compiled([value_for(*port.get_names()) for port in compiled.inputs])
    nodes, found = {node.name: node for node in graph.node}, []
    for node, _ in ordered:
        value = np.asarray(expected.get(node.name, ""))
        error = _error(value, actual[model.get_result_index(ends[node.name])]) if value.dtype.kind in "fiub" else None
        overflows = bool(value.dtype == np.int64 and np.abs(value).max(initial=0) >= 2**31)
        row = {"name": node.name, "op": node.op, "inputs": _sources(node), "error": error, "overflows": overflows}
        found.append({**row, "weight": _largest_weight(node, nodes)})
    return found


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(_compared(json.loads(Path(sys.argv[1]).read_text()))))
