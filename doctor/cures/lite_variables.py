"""TensorFlow Lite's resource variables, as OpenVINO's state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from zoodoctor.cures.core.libraries import Tensor, np, ops, ov, tf
from zoodoctor.cures.core.lite import LiteBuilder, LiteCure
from zoodoctor.cures.core.lite_file import LiteOperator
from zoodoctor.cures.core.lowering import Example


@dataclass(frozen=True)
class RebuildVariables(LiteCure):
    operations: tuple[str, ...] = ("ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE")

    def claims(self, operator: LiteOperator) -> bool:
        return operator.type in RebuildVariables.operations

    def build(self, operator: LiteOperator, builder: LiteBuilder) -> None:
        """A variable holds the tensor's stored numbers, whatever their scale, as it does in LiteRT."""
        if operator.type not in ("READ_VARIABLE", "ASSIGN_VARIABLE"):
            return
        name = _name_variables(builder.file.operators)[operator.inputs[0]]
        if name not in builder.notes:
            variable, start = _declare_variable(operator, name)
            builder.notes[name] = variable, ops.read_value(ops.constant(start), variable)
        variable, value = builder.notes[name]
        if operator.type == "READ_VARIABLE":
            kind = builder.file.get_type(builder.file.tensors[operator.outputs[0]])
            builder.write(operator.outputs[0], ops.convert(value, np.dtype(kind)))
        else:
            value = ops.convert(builder.read(operator.inputs[1]), "f32")
            builder.notes[name] = variable, value
        uses = [one for one in builder.file.operators if one.type.endswith("_VARIABLE")]
        if operator is [one for one in uses if _name_variables(builder.file.operators)[one.inputs[0]] == name][-1]:
            # Without a copy, the CPU plug-in may write the new state over the old one while it still reads that.
            builder.sinks.append(ops.assign(ops.maximum(value, np.float32(-np.inf)), variable))

    def describe(self) -> str:
        return "keep its variables as OpenVINO's state"

    def describe_change(self) -> str:
        return "The IR has state. Use one infer request for a stream, and reset_state() for a new one."

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        history = tf.Variable(random.normal(size=(3, 4)).astype("float32"))

        def average_recent(row: Tensor) -> Tensor:
            return tf.reduce_mean(history.assign(tf.concat([history[1:], row], 0)), 0)

        yield Example(average_recent, [(1, 4)])


def _name_variables(operators: Sequence[LiteOperator]) -> dict[int, str]:
    return {one.outputs[0]: one.raw.builtinOptions.sharedName.decode() for one in operators if one.type == "VAR_HANDLE"}


def _declare_variable(operator: LiteOperator, name: str) -> tuple[Any, Any]:
    """Return the variable and its first value, which the subgraph that runs once assigns to it."""
    file, start = operator.file, None
    for call in (one for one in file.operators if one.type == "CALL_ONCE"):
        graph = file.model.subgraphs[call.raw.builtinOptions.initSubgraphIndex]
        steps = [LiteOperator(file, raw) for raw in graph.operators]
        values = {index: file.read_constant(tensor) for index, tensor in enumerate(graph.tensors)}
        for step in steps:
            if step.type == "ASSIGN_VARIABLE" and _name_variables(steps)[step.inputs[0]] == name:
                start = values[step.inputs[1]]
            elif step.type == "QUANTIZE" and (grid := file.get_quantization(graph.tensors[step.outputs[0]])):
                values[step.outputs[0]] = np.round(values[step.inputs[0]] / grid[0]) + grid[1]
    if start is None:
        operator.decline(f"the variable {name} has no constant first value")
    info = ov.op.util.VariableInfo()
    info.data_shape = ov.PartialShape(list(start.shape))
    info.data_type = ov.Type.f32
    info.variable_id = name
    return ov.op.util.Variable(info), start.astype(np.float32)
