"""A Keras file. Its operations are its layers."""

from pathlib import Path

from zoodoctor.models.file_model import FileModel
from zoodoctor.models.input_range import InputRange, scales_pixels
from zoodoctor.models.model import Port
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.graph import Node
from zoodoctor.readers.keras import KerasFile, KerasLayer, read_keras

_FIRST_LAYERS = 6
_RESIZES = {"bicubic": "ResizeBicubic", "area": "ResizeArea", "bilinear": None, "nearest": None}


class KerasModel(FileModel[KerasFile]):
    @property
    def description(self) -> str:
        return "Keras file"

    @staticmethod
    def recognises(file: File) -> bool:
        return file.kind in (Kind.HDF5, Kind.KERAS, Kind.KERAS_FOLDER)

    @property
    def path(self) -> Path:
        return self.file.path.parent if self.file.kind is Kind.KERAS_FOLDER else self.file.path

    def read(self) -> KerasFile:
        return read_keras(self.file)

    @property
    def inputs(self) -> list[Port]:
        return [Port(*given) for given in self.content.inputs] if self.content else []

    @property
    def outputs(self) -> list[Port]:
        return [Port(name) for name in self.content.outputs] if self.content else []

    @property
    def operations(self) -> list[Node]:
        return [Node(layer.name, layer.kind) for layer in self.content.layers] if self.content else []

    @property
    def is_beyond_load_model(self) -> bool:
        """Whether it is HDF5 with calls of keras.ops, which Keras saves and cannot load without help."""
        layers = self.content.layers if self.content else ()
        return self.file.kind is Kind.HDF5 and any(layer.is_operation for layer in layers)

    @property
    def is_translatable(self) -> bool:
        return self.content is not None and self.content.has_architecture

    def list_operations_to_translate(self) -> list[Node]:
        """List only the layers that become an operation which a frontend may lack."""
        layers = self.content.layers if self.content else ()
        return [Node(layer.name, operation) for layer in layers if (operation := _name_operation(layer))]

    def list_stateful_operations(self) -> list[Node]:
        layers = self.content.layers if self.content else ()
        return [Node(layer.name, layer.kind) for layer in layers if layer.config.get("stateful")]

    def find_input_range(self) -> InputRange | None:
        if self.content is None:
            return None
        for layer in self.content.layers[:_FIRST_LAYERS]:
            scale = layer.config.get("scale")
            if layer.kind == "Rescaling" and isinstance(scale, float) and scales_pixels("Mul", [scale]):
                return InputRange("0..255", "it has a Rescaling layer")
        return None


def _name_operation(layer: KerasLayer) -> str | None:
    if layer.kind in ("TextVectorization", "StringLookup"):
        return "StringLookup"
    if layer.kind != "Resizing":
        return None
    method = str(layer.config.get("interpolation", "bilinear"))
    is_filtered = layer.config.get("antialias") and method not in ("nearest", "area")
    return "ScaleAndTranslate" if is_filtered else _RESIZES.get(method, "ScaleAndTranslate")


FORMAT = KerasModel
