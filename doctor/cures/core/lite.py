"""A TensorFlow Lite model is converted without the operators that ovc lacks. Cures then build those into the IR."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from zoodoctor.cures.core.libraries import Tensor, np, ops, ov
from zoodoctor.cures.core.lite_file import EditableLiteFile, LiteOperator
from zoodoctor.cures.core.plan import Step, Work


class LiteExample(NamedTuple):
    """A model of one operator. An input is a shape, or the array of a constant."""

    operator: str
    inputs: Sequence[Any]
    outputs: Sequence[Sequence[int]]
    options: Any = b""


@dataclass(frozen=True)
class LiteCure(Step):
    operations: tuple[str, ...] = ()

    def claims(self, operator: LiteOperator) -> bool:
        return operator.type in self.operations

    def build(self, operator: LiteOperator, builder: LiteBuilder) -> None:
        """Read the operator's inputs from the builder, and write its outputs to it."""
        raise NotImplementedError

    def compute(self, operator: LiteOperator, *inputs: Any) -> Sequence[Any]:
        """Run an operator that LiteRT lacks. This is the reference, so it must share no code with `build`."""
        raise NotImplementedError

    def apply(self, work: Work) -> None:
        work.lite_cures.append(self)

    def describe(self) -> str:
        return f"rebuild {' and '.join(self.operations)}"


class LiteBuilder:
    """Holds the OpenVINO tensor that stands for each TensorFlow Lite tensor."""

    def __init__(self, file: EditableLiteFile, work: Work) -> None:
        self.file, self.work = file, work
        self.sinks: list[Any] = []
        self.notes: dict[Any, Any] = {}
        """What a cure remembers from one operator to the next."""
        self._built: dict[int, Tensor] = {}
        self._results: dict[int, Any] = {}
        self._stand_ins: dict[int, Any] = {}

    def read(self, index: int) -> Tensor:
        if index in self._built:
            return self._built[index]
        if index in self._results:
            return self._results[index].input_value(0)
        return ops.constant(np.array(self.file.read_constant(self.file.tensors[index]))).output(0)

    def write(self, index: int, value: Tensor) -> None:
        self._built[index] = value.output(0) if isinstance(value, ov.Node) else value
        if index in self._stand_ins:
            self._stand_ins[index].output(0).replace(self._built[index])

    def read_float(self, index: int) -> Tensor:
        quantization = self.file.get_quantization(self.file.tensors[index])
        value = ops.convert(self.read(index), "f32")
        return value if quantization is None else ops.multiply(ops.subtract(value, quantization[1]), quantization[0])

    def write_float(self, index: int, value: Tensor) -> None:
        tensor = self.file.tensors[index]
        self.write(index, ops.convert(self.quantize(index, value), np.dtype(self.file.get_type(tensor))))

    def quantize(self, index: int, value: Tensor) -> Tensor:
        """Return the integers that this tensor would store for the value, still as floats."""
        tensor = self.file.tensors[index]
        if (quantization := self.file.get_quantization(tensor)) is None:
            return value
        limits = np.iinfo(self.file.get_type(tensor))
        steps = ops.round(ops.divide(value, quantization[0]), "half_away_from_zero")
        return ops.clamp(ops.add(steps, quantization[1]), float(limits.min), float(limits.max))

    def convert_rest(self, removed: Sequence[LiteOperator]) -> None:
        content, inputs, outputs = self.file.cut_out(removed)
        if not outputs:
            return
        path = os.path.join(self.work.scratch, "rest.tflite")
        with open(path, "wb") as stream:
            stream.write(content)
        self._rest = ov.convert_model(path, share_weights=False)
        self._stand_ins = dict(zip(inputs, self._rest.get_parameters(), strict=True))
        self._results = dict(zip(outputs, self._rest.get_results(), strict=True))


@dataclass(frozen=True)
class ConvertLite(Step):
    def apply(self, work: Work) -> None:
        file = EditableLiteFile(work.path)
        cures = {one: cure for cure in reversed(work.lite_cures) for one in file.operators if cure.claims(one)}
        builder, parameters = LiteBuilder(file, work), []
        builder.convert_rest(list(cures))
        for index in file.inputs:
            kind = np.dtype(file.get_type(file.tensors[index]))
            parameters.append(ops.parameter(file.get_signature(index), kind, file.get_name(index)))
            builder.write(index, parameters[-1])
        for operator in file.operators:
            if operator in cures:
                cures[operator].build(operator, builder)
        results = [ov.op.Result(builder.read(index)) for index in file.outputs]
        work.model = ov.Model(results, builder.sinks, parameters)
        work.model.validate_nodes_and_infer_types()
        keys = file.read_signature_keys()
        for index, port in zip(file.inputs + file.outputs, work.model.inputs + work.model.outputs, strict=True):
            port.get_tensor().set_names({file.get_name(index), keys.get(index, file.get_name(index))})
