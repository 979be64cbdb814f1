"""Where the picture's values flow in a graph, as against its shapes and constants."""

from collections.abc import Iterable

from zoodoctor.models.served import SHAPE_READERS
from zoodoctor.readers.graph import Graph, reach

LAYERS = frozenset({"Conv2D", "DepthwiseConv2dNative", "MatMul"})
PASS_THROUGH = frozenset({"Identity", "StopGradient", "Reshape", "Squeeze", "ExpandDims"})
CONCATS = frozenset({"ConcatV2", "Concat"})
BIASES = frozenset({"BiasAdd", "Add", "AddV2"})
SCALES = frozenset({"Mul", "RealDiv", "Div"})
ACTIVATIONS = frozenset({"Sigmoid", "Softmax"})
BATCH_SPLITS = frozenset({"Unpack", "TensorArrayScatterV3", "TensorListFromTensor"})
BATCH_STACKS = frozenset({"Pack", "TensorArrayGatherV3", "TensorListStack"})


class Flow:
    def __init__(self, graph: Graph, image: str) -> None:
        import networkx as nx  # late: it takes longer to import than a log takes to judge

        self.graph = graph
        self.image = image
        self.producers = {node.name: node.inputs for node in graph}
        self.consumers = graph.consumers()
        shapes = {node.name for node in graph.of_op(SHAPE_READERS)}
        carrying = reach(self.consumers, [image], stop_at=shapes) - shapes
        self.values: nx.DiGraph[str] = nx.DiGraph()
        """The nodes whose value depends on the pixels, and the edges between them."""
        self.values.add_node(image)
        self.values.add_edges_from(
            (source, node.name)
            for node in graph
            if node.name in carrying
            for source in node.inputs
            if source in carrying
        )
        self._forward = nx.to_dict_of_lists(self.values)
        self._backward = {name: [s for s in self.producers[name] if s in carrying] for name in carrying}
        self.layers = {
            node.name
            for node in graph.of_op(LAYERS)
            if len(node.inputs) == 2 and node.inputs[0] in carrying and node.inputs[1] not in carrying
        }

    def op(self, name: str) -> str:
        return self.graph.nodes[name].op

    def source(self, name: str, port: int = 0) -> str | None:
        inputs = self.producers[name]
        return inputs[port] if port < len(inputs) else None

    def in_order(self, names: Iterable[str]) -> list[str]:
        wanted = set(names)
        return [name for name in self.graph.nodes if name in wanted]

    def value_sources(self, name: str) -> list[str]:
        return self._backward.get(name, [])

    def value_readers(self, name: str) -> list[str]:
        return self._forward.get(name, [])

    def fed_by(self, names: Iterable[str], stop_at: Iterable[str] = ()) -> set[str]:
        """These nodes, and those whose value depends on theirs."""
        return reach(self._forward, names, set(stop_at))

    def feeding(self, names: Iterable[str], stop_at: Iterable[str] = ()) -> set[str]:
        return reach(self._backward, names, set(stop_at))

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These nodes and all they need, shapes and constants too."""
        return reach(self.producers, names)

    def descendants(self, names: Iterable[str]) -> set[str]:
        return reach(self.consumers, names)

    def nearest_layers(self, name: str) -> set[str]:
        """The last learned layers on the ways to a node."""
        return reach(self._backward, [name], self.layers) & self.layers

    def path(self, start: str, end: str) -> list[str]:
        import networkx as nx

        return nx.bidirectional_shortest_path(self.values, start, end)

    def unavoidable(self, start: str, end: str) -> list[str]:
        """The nodes that every way of the values from `start` to `end` passes, in order."""
        import networkx as nx

        between = self.fed_by([start]) & self.feeding([end])
        edges: nx.DiGraph[str] = nx.DiGraph(
            (source, name) for name in between for source in self._backward[name] if source in between
        )
        dominators = nx.immediate_dominators(edges, start)
        chain = [end]
        while chain[-1] != start:
            chain.append(dominators[chain[-1]])
        return chain[::-1]

    def back_through(self, name: str, ops: frozenset[str]) -> list[str]:
        """The node, then each first input for as long as the node before is one of `ops`."""
        chain = [name]
        while self.op(chain[-1]) in ops and (source := self.source(chain[-1])) and source not in chain:
            chain.append(source)
        return chain
