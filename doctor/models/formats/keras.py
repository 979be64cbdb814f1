"""A Keras file. Its operations are its layers."""

from zoodoctor.models.file_model import FileModel
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.graph import Node
from zoodoctor.readers.keras import KerasFile, read_keras


class KerasModel(FileModel[KerasFile]):
    description = "Keras file"

    @staticmethod
    def recognises(file: File) -> bool:
        return file.kind is Kind.HDF5

    def read(self) -> KerasFile:
        return read_keras(self.file)

    @property
    def operations(self) -> list[Node]:
        return [Node(name, name) for name in self.content.layer_classes] if self.content else []


FORMAT = KerasModel
