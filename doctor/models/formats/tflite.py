"""A TensorFlow Lite model."""

from zoodoctor.models.file_model import FileModel
from zoodoctor.models.model import Port
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.graph import Node
from zoodoctor.readers.tflite import LiteFile, read_tflite


class TfliteModel(FileModel[LiteFile]):
    description = "TensorFlow Lite model"

    @staticmethod
    def recognises(file: File) -> bool:
        return file.kind is Kind.TFLITE

    def read(self) -> LiteFile:
        return read_tflite(self.file)

    @property
    def inputs(self) -> list[Port]:
        return [Port(t.name, t.dtype, t.shape) for t in self.content.inputs] if self.content else []

    @property
    def outputs(self) -> list[Port]:
        return [Port(t.name, t.dtype, t.shape) for t in self.content.outputs] if self.content else []

    @property
    def operations(self) -> list[Node]:
        return self.content.operators if self.content else []


FORMAT = TfliteModel
