"""Lowering replaces a node of the frozen graph by TensorFlow operations that the converter has."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

from zoodoctor.cures.core.graphs import (
    GraphDef,
    NodeDef,
    close_function,
    import_graph,
    list_called_functions,
    list_data_inputs,
    make_constant,
    make_identities,
    make_placeholder,
    open_function,
    prune_nodes,
    rebuild_graph,
    strip_calls,
)
from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.plan import Declined, Step, Work, compute_fingerprint

_VARYING = ("Placeholder", "PlaceholderWithDefault", "Enter", "Switch")


class Example(NamedTuple):
    """A tiny model that needs a cure. A size of None stands for a free batch."""

    function: Callable[..., Any]
    shapes: Sequence[Sequence[int | None]]
    dtype: str = "float32"


class Operation:
    """The node that is being lowered."""

    def __init__(self, original: Any, values: list[Any]) -> None:
        self.type: str = original.type
        self.original = original
        self.values = values
        """Each input's value where it is constant, else None."""
        self.inputs: list[Tensor] = [
            tf.compat.v1.placeholder(tensor.dtype, tensor.shape, f"input_{index}")
            if value is None
            else tf.constant(value, tensor.dtype)
            for index, (tensor, value) in enumerate(zip(original.inputs, values, strict=True))
        ]

    def get(self, attribute: str) -> Any:
        value = self.original.get_attr(attribute)
        return value.decode() if isinstance(value, bytes) else value

    def decline(self, reason: str) -> NoReturn:
        raise Declined(f"{self.type} ({strip_calls(self.original.name)}): {reason}", self.type)

    def require_constant(self, index: int) -> Any:
        if self.values[index] is None:
            self.decline(f"its input {self.original.inputs[index].name} is not constant")
        return self.values[index]

    def require_rank(self, tensor: Tensor) -> int:
        if tensor.shape.rank is None:
            self.decline("the rank of its input is not fixed; give --input-shape")
        return int(tensor.shape.rank)

    def require_size(self, tensor: Tensor, axis: int) -> int:
        if self.require_rank(tensor) and tensor.shape[axis] is None:
            self.decline(f"the size of its input along axis {axis} is not fixed; give --input-shape")
        return int(tensor.shape[axis])

    def run(self, *values: Any) -> list[Any]:
        """Run TensorFlow's own kernel on these inputs."""
        return list(self._kernel(*values))

    @cached_property
    def _kernel(self) -> Any:
        node = self.original.node_def
        node.name = "operation"
        node.input[:] = [f"input_{index}" for index in range(len(self.inputs))]
        node.attr.pop("_output_shapes", None)
        inputs = [
            make_placeholder(n, t.dtype.as_datatype_enum, None) for n, t in zip(node.input, self.inputs, strict=True)
        ]
        graph = import_graph(
            tf.compat.v1.GraphDef(node=[*inputs, node], versions=self.original.graph.graph_def_versions)
        )
        outputs = graph.get_operation_by_name("operation").outputs
        return tf.compat.v1.Session(graph=graph).make_callable(list(outputs), [f"{name}:0" for name in node.input])


@dataclass(frozen=True)
class Lowering(Step):
    operations: tuple[str, ...] = ()

    def lower(self, operation: Operation) -> Tensor | Sequence[Tensor]:
        """Compute the operation's outputs from `operation.inputs`, or decline."""
        raise NotImplementedError

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        raise NotImplementedError

    def handles(self, node: NodeDef) -> bool:
        return node.op in self.operations

    def describe(self) -> str:
        return f"rebuild {' and '.join(self.operations)} from simpler operations"

    def apply(self, work: Work) -> None:
        nodes = self._lower_nodes(work, list(work.graph.node), [])
        work.graph = rebuild_graph(work.graph, prune_nodes(nodes, work.outputs.values()))

    def _lower_nodes(self, work: Work, nodes: list[NodeDef], arguments: list[NodeDef]) -> list[NodeDef]:
        graph = rebuild_graph(work.graph, arguments + nodes)
        bodies = [node for function in graph.library.function for node in function.node_def]
        if not any(map(self.handles, nodes + bodies)):
            return nodes
        imported, lowered = import_graph(graph), []
        functions = {function.signature.name: function for function in work.graph.library.function}
        has_frames = any(node.op == "Enter" for node in nodes)
        for node in nodes:
            original = imported.get_operation_by_name(node.name)
            for name in list_called_functions(node):
                body, results = open_function(functions[name])
                body = self._lower_nodes(work, body, _describe_arguments(original, functions, name))
                close_function(functions[name], prune_nodes(body, results), results)
            lowered += self._replace(work, node, original, has_frames) if self.handles(node) else [node]
        return lowered

    def _replace(self, work: Work, node: NodeDef, original: Any, has_frames: bool) -> list[NodeDef]:
        values = [evaluate_constant(tensor) for tensor in original.inputs]
        with tf.Graph().as_default() as traced:
            operation = Operation(original, values)
            if all(value is not None for value in values) and not original.op_def.is_stateful:
                results = [_make_convertible_constant(value) for value in operation.run(*values)]
            else:
                results = tf.nest.flatten(self.lower(operation))
            results = [tf.cast(new, old.dtype) for new, old in zip(results, original.outputs, strict=True)]
        sources = {f"input_{index}:0": tensor for index, tensor in enumerate(list_data_inputs(node))}
        varying = [tensor for tensor, value in zip(sources.values(), values, strict=True) if value is None]

        def rename(tensor: str) -> str:
            return sources.get(tensor) or f"{node.name}/lowered/{tensor}"

        added = [new for new in traced.as_graph_def(add_shapes=True).node if new.op != "Placeholder"]
        for new in added:
            new.name, new.input[:] = rename(new.name), map(rename, list_data_inputs(new))
            if new.op == "Const" and new.attr["dtype"].type == tf.float32.as_datatype_enum:
                work.exact_constants.add(compute_fingerprint(tf.make_ndarray(new.attr["value"].tensor)))
            if new.op == "Const" and has_frames and varying:  # in a TensorFlow 1 loop, a constant must join the frame
                new.input.append(f"^{varying[0].partition(':')[0]}")
        kinds = [result.dtype.as_datatype_enum for result in results]
        return [*added, make_identities(node.name, [rename(result.name) for result in results], kinds)]


def _make_convertible_constant(value: Any) -> Tensor:
    """ovc reads no complex constant, but it does read one that is joined from two real ones."""
    return tf.complex(value.real, value.imag) if np.iscomplexobj(value) else tf.constant(value)


def evaluate_constant(tensor: Tensor) -> Any:
    """Return the tensor's value if it is the same in every call, else None."""
    if tensor.dtype in (tf.resource, tf.variant):
        return None
    if (value := tf.get_static_value(tensor)) is not None:
        return np.asarray(value)
    nodes, pending = {}, [tensor.op]
    while pending:
        operation = pending.pop()
        if operation.type in ("Shape", "Size", "Rank") and tf.get_static_value(operation.outputs[0]) is not None:
            nodes[operation.name] = make_constant(operation.name, tf.get_static_value(operation.outputs[0]))
        elif operation.type in _VARYING or operation.op_def.is_stateful:
            return None
        elif operation.name not in nodes:
            nodes[operation.name] = operation.node_def
            pending += [source.op for source in operation.inputs] + list(operation.control_inputs)
    graph = import_graph(rebuild_graph(tensor.graph.as_graph_def(), list(nodes.values())))
    with tf.compat.v1.Session(graph=graph) as session:
        return np.asarray(session.run(tensor.name))


def _describe_arguments(caller: Any, functions: dict[str, Any], name: str) -> list[NodeDef]:
    """Return a node for each argument of a loop or a branch, with as much as is known of its shape and value."""
    tensors, unchanged = list(caller.inputs)[1:], set(range(len(caller.inputs)))
    shapes = [tensor.shape for tensor in tensors]
    if caller.type.endswith("While"):
        body = functions[caller.get_attr("body").name]
        tensors, shapes = list(caller.inputs), [tensor.shape for tensor in caller.outputs]
        nodes, results = open_function(body)
        passed = {f"{node.name}:0": node.input[0] for node in nodes if node.op == "Identity"}
        names = [f"{argument.name}:0" for argument in body.signature.input_arg]
        unchanged = {index for index, result in enumerate(results) if passed.get(result, result) == names[index]}
    described = []
    for index, argument in enumerate(functions[name].signature.input_arg):
        value = evaluate_constant(tensors[index]) if index in unchanged else None
        if value is None:
            described.append(make_placeholder(argument.name, argument.type, shapes[index]))
        else:
            described.append(make_constant(argument.name, value))
    return described


def wrap_in_graph(build: Callable[..., Any], inputs: Sequence[tuple[Any, Any]]) -> tuple[GraphDef, dict[str, str]]:
    """Trace a function of inputs of these types and shapes. Return its graph and its outputs."""
    with tf.Graph().as_default() as graph:
        given = [tf.compat.v1.placeholder(kind, shape, f"input_{index}") for index, (kind, shape) in enumerate(inputs)]
        results = tf.nest.flatten(build(*given))
        names = [tf.identity(result, f"output_{index}").op.name for index, result in enumerate(results)]
    return graph.as_graph_def(), {name: name for name in names}
