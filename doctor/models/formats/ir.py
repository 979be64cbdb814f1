"""An OpenVINO IR: the XML, with the weights in a .bin beside it."""

from zoodoctor.base.prose import counted
from zoodoctor.models.file_model import FileModel
from zoodoctor.models.model import Port
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.graph import Node
from zoodoctor.readers.ir import Ir, read_ir


class IrModel(FileModel[Ir]):
    @staticmethod
    def recognises(file: File) -> bool:
        return file.kind is Kind.IR

    def read(self) -> Ir:
        return read_ir(self.file)

    @property
    def description(self) -> str:
        ir = self.content
        return f"IR version {ir.version}, {counted(len(ir.layers), 'layer')}" if ir else "IR"

    @property
    def inputs(self) -> list[Port]:
        return [Port(layer.name) for layer in self.content.inputs] if self.content else []

    @property
    def operations(self) -> list[Node]:
        return [Node(layer.name, layer.type) for layer in self.content.layers] if self.content else []


FORMAT = IrModel
