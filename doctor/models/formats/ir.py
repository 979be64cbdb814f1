"""An OpenVINO IR: the XML, with the weights in a .bin beside it."""

import re
from pathlib import Path

from zoodoctor.base.prose import format_count
from zoodoctor.models.file_model import FileModel
from zoodoctor.models.input_range import InputRange, find_calibrated_range, find_range_in_ir
from zoodoctor.models.model import Port
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.graph import Node
from zoodoctor.readers.ir import Ir, IrPort, read_ir
from zoodoctor.readers.sniff import identify

_TYPES = {"FP": "float", "U": "uint", "I": "int"}


class IrModel(FileModel[Ir]):
    is_converted = True

    @staticmethod
    def recognises(file: File) -> bool:
        return file.kind is Kind.IR

    def read(self) -> Ir:
        return read_ir(self.file)

    @property
    def description(self) -> str:
        ir = self.content
        return f"IR version {ir.version}, {format_count(len(ir.layers), 'layer')}" if ir else "IR"

    @property
    def inputs(self) -> list[Port]:
        layers = self.content.inputs if self.content else []
        return [_make_port(layer.name, port) for layer in layers for port in layer.ports.values()]

    @property
    def outputs(self) -> list[Port]:
        ends = self.content.outputs if self.content else []
        return [_make_port(min(port.names.split(","), key=len) or layer.name, port) for layer, port in ends]

    @property
    def operations(self) -> list[Node]:
        return [Node(layer.name, layer.type) for layer in self.content.layers] if self.content else []

    def find_input_range(self) -> InputRange | None:
        return find_range_in_ir(self.content, self.path) if self.content else None


def read_calibrated_range(xml: Path) -> tuple[float, float] | None:
    ir = IrModel(identify(xml, str(xml))).content
    return find_calibrated_range(ir, xml) if ir else None


def _make_port(name: str, port: IrPort) -> Port:
    kind = re.sub(r"^(FP|U|I)(?=\d)", lambda match: _TYPES[match[1]], port.precision).lower()
    return Port(name, kind or None, tuple(port.shape), re.sub(r"\W", "", port.layout))


FORMAT = IrModel
