"""A TensorFlow Lite model: its operators and tensors. The weights are located, and not loaded."""

import json
import mmap
import struct
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from .files import File
from .graph import Node, Shape

_TYPES = ("float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8", "float64")
_CUSTOM = 32


class LiteTensor(NamedTuple):
    name: str
    dtype: str
    shape: Shape
    offset: int
    size: int
    """The size of its values in the file, which is zero for all but constants."""


class LiteFile(NamedTuple):
    inputs: list[LiteTensor]
    outputs: list[LiteTensor]
    tensors: list[LiteTensor]
    operators: list[Node]
    normalization: tuple[float, float] | None = None
    """The mean and the deviation that its metadata gives for the first input."""


@cache
def _load_operator_names() -> list[str]:
    names: list[str] = json.loads((Path(__file__).parent / "data" / "tflite_operations.json").read_text())
    return names


class _Fields:
    """A table of the schema, whose fields are asked for by their number."""

    def __init__(self, data: Any, position: int) -> None:
        from flatbuffers.table import Table  # late: it imports NumPy where there is one

        self._data, self._table = data, Table(data, position)

    def number(self, field: int, form: str) -> int:
        offset = self._table.Offset(4 + 2 * field)
        return int(struct.unpack_from(form, self._data, self._table.Pos + offset)[0]) if offset else 0

    def span(self, field: int, width: int = 1) -> tuple[int, int]:
        offset = self._table.Offset(4 + 2 * field)
        start, count = (self._table.Vector(offset), self._table.VectorLen(offset)) if offset else (0, 0)
        if start + count * width > len(self._data):
            raise IndexError
        return start, count

    def _places(self, field: int) -> range:
        start, count = self.span(field, 4)
        if count > limits.NODES:
            raise IndexError
        return range(start, start + 4 * count, 4)

    def integers(self, field: int) -> tuple[int, ...]:
        return tuple(struct.unpack_from("<i", self._data, place)[0] for place in self._places(field))

    def floats(self, field: int) -> tuple[float, ...]:
        return tuple(struct.unpack_from("<f", self._data, place)[0] for place in self._places(field))

    def follow(self, place: int) -> "_Fields":
        return _Fields(self._data, self._table.Indirect(place))

    def table(self, field: int) -> "_Fields":
        return self.follow(self._table.Pos + self._table.Offset(4 + 2 * field))

    def text(self, field: int) -> str:
        start, count = self.span(field)
        return str(self._data[start : start + min(count, 500)].decode(errors="replace"))

    def tables(self, field: int) -> list["_Fields"]:
        return [self.follow(place) for place in self._places(field)]

    def release(self) -> None:
        """Reading a table maps the weights around it too, which need not stay in memory."""
        if hasattr(mmap, "MADV_DONTNEED"):
            self._data.madvise(mmap.MADV_DONTNEED)


def read_tflite(file: File) -> LiteFile:
    with file.open() as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        try:
            return _read_model(_Fields(data, struct.unpack_from("<I", data)[0]), file.size)
        except (IndexError, TypeError, struct.error):
            raise Damaged(f"its tables point past its {file.size:,} bytes, or at nothing") from None


def _read_model(root: _Fields, size: int) -> LiteFile:
    codes = [_name_operator(code) for code in root.tables(1)]
    # Past 2 GB, the weights follow the tables and are given by offset and size.
    buffers = []
    for buffer in root.tables(4):
        buffers.append(max(buffer.span(0), (buffer.number(1, "<Q"), buffer.number(2, "<Q"))))
        buffer.release()
    if any(start + length > size for start, length in buffers):
        raise IndexError
    graphs = root.tables(2)
    tensors = [[_read_tensor(tensor, buffers) for tensor in graph.tables(0)] for graph in graphs]
    operators = [
        Node(
            own[operator.integers(2)[0]].name if operator.integers(2) else "(no output)",
            codes[operator.number(0, "<I")],
            tuple(own[index].name for index in operator.integers(1) if index >= 0),
        )
        for graph, own in zip(graphs, tensors, strict=True)
        for operator in graph.tables(3)
    ]
    inputs, outputs = ([tensors[0][index] for index in graphs[0].integers(field)] for field in (1, 2))
    metadata = [buffers[entry.number(1, "<I")][0] for entry in root.tables(6) if entry.text(0) == "TFLITE_METADATA"]
    return LiteFile(
        inputs, outputs, tensors[0], operators, _read_normalization(root, metadata[0]) if metadata else None
    )


def _read_normalization(root: _Fields, start: int) -> tuple[float, float] | None:
    """Follow the metadata schema: the first subgraph, its first input, and a process unit of the first kind."""
    with suppress(IndexError, TypeError, struct.error, StopIteration):
        units = root.follow(start).tables(3)[0].tables(2)[0].tables(4)
        options = next(unit.table(1) for unit in units if unit.number(0, "<B") == 1)
        mean, deviation = options.floats(0)[0], options.floats(1)[0]
        return (mean, deviation) if deviation > 0 else None
    return None


def _name_operator(code: _Fields) -> str:
    number, names = max(code.number(0, "<b"), code.number(3, "<i")), _load_operator_names()
    if number == _CUSTOM:
        return code.text(1)
    return names[number] if 0 <= number < len(names) else f"operator {number}"


def _read_tensor(tensor: _Fields, buffers: list[tuple[int, int]]) -> LiteTensor:
    kind = tensor.number(1, "<B")
    dtype = _TYPES[kind] if kind < len(_TYPES) else f"type {kind}"
    return LiteTensor(tensor.text(3), dtype, tensor.integers(7) or tensor.integers(0), *buffers[tensor.number(2, "<I")])
