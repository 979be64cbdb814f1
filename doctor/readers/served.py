"""The part of a graph that a converter keeps: what the outputs depend on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from zoodoctor.readers.graph import Graph, Node, reach, strip_port
from zoodoctor.readers.graph_files import MetaGraph, check_wiring

from .inlining import inline_functions

SHAPE_READERS = frozenset({"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike", "TensorArraySizeV3"})
_NEVER_OUTPUTS = ("Const", "NoOp", "Assert", "Placeholder", "SaveV2", "RestoreV2")
_BOOKKEEPING = ("Assign", "Apply", "ResourceApply", "IsVariableInit", "VarIsInit", "Variable", "VarHandle")
_LOSSES = ("CrossEntropyWithLogits", "CTCLoss")
_DETECTIONS = ("num_detections", "detection_", "raw_detection_")


@dataclass(frozen=True, eq=False)
class Served:
    graph: Graph
    outputs: dict[str, str]
    """The name a user knows each output by, and its node."""
    outputs_are_certain: bool = True
    is_inlined: bool = False

    @property
    def output_nodes(self) -> list[str]:
        return list(dict.fromkeys(self.outputs.values()))

    @cached_property
    def varying_nodes(self) -> list[Node]:
        """The nodes that depend on the input's values. A converter folds the others into constants."""
        graph = self.graph
        shapes = {node.name for node in graph.list_by_op(SHAPE_READERS)}
        varying = reach(graph.consumers, [node.name for node in graph.placeholders], shapes)
        return [node for node in graph if node.name in varying]

    @cached_property
    def needed_nodes(self) -> list[Node]:
        """The nodes whose values the outputs need, also inside loops, branches and called functions."""
        graph = self.graph
        names = reach({node.name: node.inputs for node in graph}, self.output_nodes)
        nodes, seen = [node for node in graph if node.name in names], set()
        if graph.functions:
            for node in nodes:  # the list grows meanwhile
                for name in _list_called_functions(node):
                    if name in graph.functions and name not in seen:
                        seen.add(name)
                        nodes += _list_returned_nodes(graph.functions[name], f"{node.name}/")
        return nodes


def _list_called_functions(node: Node) -> list[str]:
    if not node.op.endswith(("While", "If", "Case", "PartitionedCall")):
        return [node.op]
    return [f.name for value in node.proto.attr.values() for f in (value.func, *value.list.func) if f.name]


def _list_returned_nodes(function: Any, scope: str) -> list[Node]:
    nodes = list(map(strip_port, function.node_def))
    names = reach({node.name: node.inputs for node in nodes}, [t.partition(":")[0] for t in function.ret.values()])
    return [Node(scope + node.name, node.op, proto=node.proto) for node in nodes if node.name in names]


def find_served_graph(meta: MetaGraph, display_path: str) -> Served:
    graph = meta.graph
    check_wiring(graph)
    if function := inline_functions(meta, display_path):
        check_wiring(function[0])
        return Served(*function, is_inlined=True)
    tensors = meta.signature.outputs if meta.signature else {}
    outputs = {key: name for key, tensor in tensors.items() if (name := tensor.partition(":")[0]) in graph.nodes}
    certain = True
    if not outputs:
        names, certain = _find_likely_outputs(graph)
        outputs = {name: name for name in names}
    return Served(graph.prune_to(outputs.values()), outputs, certain)


def _find_likely_outputs(graph: Graph) -> tuple[list[str], bool]:
    ends = [
        node.name
        for node in graph.list_terminals()
        if node.op not in _NEVER_OUTPUTS and not node.op.startswith(_BOOKKEEPING) and not node.op.endswith("Summary")
    ]
    if not graph.variables:
        return ends or list(graph.nodes), True
    # An unfrozen graph also ends in its saver, its initialisers and whatever else its author computed.
    if detections := [name for name in ends if name.startswith(_DETECTIONS)]:
        return detections, True
    consumers = graph.consumers
    fed = reach(consumers, [node.name for node in graph.placeholders if node.dtype != "string"])
    weighted = reach(consumers, [node.name for node in graph.variables])
    candidates = [name for name in ends if name in fed and name in weighted]
    return candidates or ends, len(candidates) == 1


def find_inference_outputs(served: Served) -> list[str]:
    """Return the ends of a training graph that depend on no loss, no gradient and no label."""
    graph = served.graph
    losses = [node for node in graph if node.op.endswith(_LOSSES)]
    if not losses:
        return _find_ends_with_all_weights(served)
    consumers = graph.consumers
    weighted = reach(consumers, [node.name for node in graph.variables])
    unweighted = [name for node in losses for name in node.inputs if name not in weighted]
    labels = reach({node.name: node.inputs for node in graph}, unweighted)
    sources = [node.name for node in graph if node.name.startswith("gradients") or node.op.endswith(_LOSSES)]
    training = reach(consumers, sources + [node.name for node in graph.placeholders if node.name in labels])
    return [name for name in served.output_nodes if name not in training]


def _find_ends_with_all_weights(served: Served) -> list[str]:
    """Return the outputs that use the most variables and the fewest inputs. This is for a loss written by hand."""
    graph = served.graph
    edges = {node.name: node.inputs for node in graph}
    merits = {}
    for name in served.output_nodes[:1000]:
        used = [graph.nodes[source] for source in reach(edges, [name])]
        fed = sum(node.op == "Placeholder" and bool(node.shape) for node in used)
        if fed and not any("gradients" in node.name for node in used) and graph.nodes[name].op not in SHAPE_READERS:
            merits[name] = (sum(node.op.startswith("Var") for node in used), -fed)
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    return best if len(best) == 1 and merits[best[0]][1] == -1 else []
