"""The graph that a converter sees in a TensorFlow 2 SavedModel: the signature's function, with its calls inlined."""

from typing import Any

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged
from zoodoctor.readers.graph import Graph, Node
from zoodoctor.readers.graph_files import MetaGraph

_CALLS = ("StatefulPartitionedCall", "PartitionedCall")


class _Inliner:
    def __init__(self, functions: Any, display_path: str) -> None:
        self.functions = functions
        self.display_path = display_path
        self.nodes: dict[str, Node] = {}
        self.aliases: dict[str, str] = {}
        """Maps a function's argument, or a call's numbered output, to the tensor that it stands for."""
        self.side_effects: dict[str, list[str]] = {}

    def find_function(self, call: Any) -> Any:
        name = call.attr["f"].func.name if "f" in call.attr else ""
        if name not in self.functions:
            raise Damaged(f"{call.name} calls the function '{name}', which is not in it")
        return self.functions[name]

    def inline(self, function: Any, prefix: str, depth: int) -> None:
        limits.enforce_count_limit(self.display_path, depth, limits.NESTING, "levels of nesting")
        for proto in function.node_def:
            name = prefix + proto.name
            sources = proto.input[:]
            inputs = tuple(prefix + source for source in sources if source[:1] != "^")
            if proto.op not in _CALLS:
                controls = tuple(prefix + source[1:] for source in sources if source[:1] == "^")
                self.nodes[name] = Node(name, proto.op, inputs, controls, proto)
                continue
            called = self.find_function(proto)
            for argument, source in zip(called.signature.input_arg, inputs, strict=False):
                self.aliases[f"{name}/{argument.name}"] = source
            for index, argument in enumerate(called.signature.output_arg):
                self.aliases[f"{name}:output:{index}"] = f"{name}/{called.ret.get(argument.name, '')}"
            self.side_effects[name] = [f"{name}/{node}" for node in called.control_ret.values()]
            self.inline(called, name + "/", depth + 1)
        limits.enforce_count_limit(self.display_path, len(self.nodes) + len(self.side_effects), limits.NODES, "nodes")

    def find_producer(self, tensor: str) -> str:
        for _ in range(limits.NODES):
            if tensor not in self.aliases or tensor in self.nodes:
                break
            tensor = self.aliases[tensor]
        return tensor.partition(":")[0]

    def list_awaited(self, name: str) -> list[str]:
        if name not in self.side_effects:
            return [self.find_producer(name)]
        return [node for inner in self.side_effects[name] for node in self.list_awaited(inner)]


def inline_functions(meta: MetaGraph, display_path: str) -> tuple[Graph, dict[str, str]] | None:
    """Return the graph, and the node behind each output of the signature. None means that no function is served."""
    signature, outer = meta.signature, meta.graph
    if signature is None or not signature.outputs:
        return None
    call = outer.nodes.get(next(iter(signature.outputs.values())).partition(":")[0])
    if call is None or call.op not in _CALLS:
        return None
    inliner = _Inliner(outer.functions, display_path)
    function = inliner.find_function(call.proto)
    fed = {tensor.partition(":")[0] for tensor in signature.inputs.values()}
    for argument, source in zip(function.signature.input_arg, call.inputs, strict=False):
        proto = outer.nodes[source].proto if source in outer.nodes else None
        inliner.nodes[argument.name] = Node(argument.name, "Placeholder" if source in fed else "Const", proto=proto)
    inliner.inline(function, "", 0)
    for node in inliner.nodes.values():
        node.inputs = tuple(map(inliner.find_producer, node.inputs))
        node.controls = tuple(name for control in node.controls for name in inliner.list_awaited(control))
    returned = [
        inliner.find_producer(function.ret.get(argument.name, "")) for argument in function.signature.output_arg
    ]
    ports = {key: tensor.partition(":")[2] for key, tensor in signature.outputs.items()}
    outputs = {
        key: returned[int(port)] for key, port in ports.items() if port.isdecimal() and int(port) < len(returned)
    }
    return Graph(inliner.nodes, outer.functions).prune_to(returned), outputs
