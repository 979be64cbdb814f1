"""A TensorFlow Lite model."""

from zoodoctor.base.preprocessing import name_range
from zoodoctor.models.file_model import FileModel
from zoodoctor.models.input_range import InputRange
from zoodoctor.models.model import Port
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.graph import Node
from zoodoctor.readers.tflite import LiteFile, read_tflite
from zoodoctor.readers.weight_range import StoredWeight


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

    def find_input_range(self) -> InputRange | None:
        if self.content is None or self.content.normalization is None:
            return None
        mean, deviation = self.content.normalization
        if name := name_range(-mean / deviation, (255 - mean) / deviation):
            return InputRange(name, f"its metadata gives the mean {mean:g} and the deviation {deviation:g}")
        return None

    def list_kernels(self) -> list[StoredWeight]:
        if self.content is None:
            return []
        return [
            StoredWeight(tensor.name, self.file, tensor.offset, tensor.size)
            for tensor in self.content.tensors
            if tensor.dtype == "float32" and len(tensor.shape) >= 2 and min(tensor.shape[0], tensor.shape[-1]) > 1
        ]


FORMAT = TfliteModel
