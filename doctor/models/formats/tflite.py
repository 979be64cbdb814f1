"""A TensorFlow Lite model."""

from zoodoctor.models.file_model import FileModel
from zoodoctor.readers.files import File, Kind


class TfliteModel(FileModel[None]):
    description = "TensorFlow Lite model, not examined"

    @staticmethod
    def recognises(file: File) -> bool:
        return file.kind is Kind.TFLITE

    def read(self) -> None:
        return None


FORMAT = TfliteModel
