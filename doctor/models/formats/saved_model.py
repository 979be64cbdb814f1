"""A SavedModel: a folder with saved_model.pb and its variables."""

from pathlib import Path

from zoodoctor.models.graph_model import GraphModel
from zoodoctor.readers.files import File, Kind


class SavedModel(GraphModel):
    is_saved_model = True

    @staticmethod
    def recognises(file: File) -> bool:
        return file.kind in (Kind.SAVED_MODEL, Kind.TEXT_SAVED_MODEL)

    @property
    def path(self) -> Path:
        return self.file.path.parent


FORMAT = SavedModel
