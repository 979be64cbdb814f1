"""TensorFlow Lite's fused LSTM, written out step by step. OpenVINO's own LSTM cannot clip or round the cell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from zoodoctor.cures.core.libraries import Tensor, np, ops
from zoodoctor.cures.core.lite import LiteBuilder, LiteCure, LiteExample
from zoodoctor.cures.core.lite_file import LiteOperator

_LONGEST_SEQUENCE = 2000
_TANH = 4
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _PEEPHOLES, _BIASES, _PROJECTION, _STATES, _NORMS = 1, 5, 9, 12, 16, 18, 20
"""Where each group of the operator's inputs starts. The gates are input, forget, cell and output."""


@dataclass(frozen=True)
class RebuildLstm(LiteCure):
    operations: tuple[str, ...] = ("UNIDIRECTIONAL_SEQUENCE_LSTM",)

    def build(self, operator: LiteOperator, builder: LiteBuilder) -> None:
        options, inputs = operator.raw.builtinOptions, operator.inputs
        time_axis = 0 if options.timeMajor else 1
        length = builder.file.get_signature(inputs[0])[time_axis]
        if not 0 < length <= _LONGEST_SEQUENCE:
            operator.decline(f"only sequences of a fixed length up to {_LONGEST_SEQUENCE} are written out")
        if options.fusedActivationFunction != _TANH or max(inputs[_NORMS:], default=-1) >= 0:
            operator.decline("only the usual cell is rebuilt, with tanh and without layer normalisation")
        given = [builder.read_float(index) if index >= 0 else None for index in inputs[:_STATES]]
        gates = [gate for gate in range(4) if given[_INPUT_WEIGHTS + gate] is not None]
        weights, recurrent, bias = (
            ops.concat([given[first + gate] for gate in gates], 0)
            for first in (_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES)
        )
        steps = ops.split(ops.add(ops.matmul(given[0], weights, False, True), bias), time_axis, length).outputs()
        hidden, cell = (np.zeros((1, operator.get_shape(_STATES + which)[-1]), np.float32) for which in (0, 1))
        results = []
        for step in steps:
            sums = ops.add(ops.squeeze(step, time_axis), ops.matmul(hidden, recurrent, False, True))
            parts = dict(zip(gates, ops.split(sums, 1, len(gates)).outputs(), strict=True))
            hidden, cell = _step_cell(parts, cell, given, options)
            hidden, cell = (_round_like(builder, inputs[_STATES + i], value) for i, value in enumerate((hidden, cell)))
            results.append(ops.unsqueeze(hidden, time_axis))
        builder.write_float(operator.outputs[0], ops.concat(results, time_axis))

    def describe(self) -> str:
        return "write out the fused LSTM"

    def describe_change(self) -> str:
        return "Each call starts from an empty LSTM state, as LiteRT does after reset_all_variables()."

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[LiteExample]:
        cells, width = int(random.integers(2, 6)), 3

        def draw(*shape: int) -> Any:
            return random.normal(size=shape).astype("float32")

        for is_plain in (True, False):
            units = cells if is_plain else 4
            inputs: list[Any] = [
                (2, 5, width),
                *(draw(cells, width) for _ in range(4)),
                *(draw(cells, units) for _ in range(4)),
            ]
            inputs += [None if is_plain else draw(cells) for _ in range(3)] + [draw(cells) for _ in range(4)]
            inputs += [None, None] if is_plain else [draw(units, cells), draw(units)]
            options = {"fusedActivationFunction": _TANH, "cellClip": 1.5, "timeMajor": False}
            states = [{"state": (2, units)}, {"state": (2, cells)}]
            yield LiteExample("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs + states, [(2, 5, units)], options)


def _step_cell(
    parts: Mapping[int, Tensor], cell: Tensor, given: Sequence[Tensor], options: Any
) -> tuple[Tensor, Tensor]:
    def open_gate(gate: int, peephole: Tensor, state: Tensor) -> Tensor:
        return ops.sigmoid(parts[gate] if peephole is None else ops.add(parts[gate], ops.multiply(peephole, state)))

    forget = open_gate(1, given[_PEEPHOLES + 1], cell)
    admit = open_gate(0, given[_PEEPHOLES], cell) if 0 in parts else ops.subtract(np.float32(1), forget)
    cell = ops.add(ops.multiply(forget, cell), ops.multiply(admit, ops.tanh(parts[2])))
    if options.cellClip > 0:
        cell = ops.clamp(cell, -options.cellClip, options.cellClip)
    hidden = ops.multiply(open_gate(3, given[_PEEPHOLES + 2], cell), ops.tanh(cell))
    if given[_PROJECTION] is not None:
        hidden = ops.matmul(hidden, given[_PROJECTION], False, True)
        if given[_PROJECTION + 1] is not None:
            hidden = ops.add(hidden, given[_PROJECTION + 1])
        if options.projClip > 0:
            hidden = ops.clamp(hidden, -options.projClip, options.projClip)
    return hidden, cell


def _round_like(builder: LiteBuilder, index: int, value: Tensor) -> Tensor:
    grid = builder.file.get_quantization(builder.file.tensors[index])
    return value if grid is None else ops.multiply(ops.subtract(builder.quantize(index, value), grid[1]), grid[0])
