"""The files under PATH, by kind, as models and as checkpoints."""

from functools import cached_property
from pathlib import Path

from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model, open_model
from zoodoctor.readers.files import File, Kind
from zoodoctor.training.checkpoints import Checkpoint, checkpoint_prefix

from .discovery import Found
from .naming import kind_by_name


class Inventory:
    def __init__(self, found: Found) -> None:
        self.found, self.cache, self.files, self.root = found, found.cache, found.files, found.cache.root
        self._models: dict[Path, Model | None] = {}
        self._checkpoints: dict[Path, Checkpoint] = {}

    def of_kind(self, *kinds: Kind) -> list[File]:
        return [file for file in self.files if file.kind in kinds]

    def expected_kind(self, file: File) -> Kind | None:
        return kind_by_name(file, alone=file is self.found.named)

    def meant_as(self, kind: Kind) -> list[File]:
        """Text files of a kind, and those whose name promises it while their content is too broken to tell."""
        unclear = (Kind.TEXT, Kind.JSON, Kind.EMPTY, Kind.BINARY)
        return [
            file
            for file in self.files
            if file.kind is kind or (file.kind in unclear and self.expected_kind(file) is kind)
        ]

    def model(self, file: File) -> Model | None:
        if file.path not in self._models:
            self._models[file.path] = open_model(file)
        return self._models[file.path]

    def graph(self, file: File) -> GraphModel:
        model = self.model(file)
        assert isinstance(model, GraphModel)
        return model

    @cached_property
    def other_models(self) -> list[Model]:
        """Those that are no TensorFlow graph."""
        return [model for model in map(self.model, self.files) if model and not isinstance(model, GraphModel)]

    def checkpoint(self, prefix: Path) -> Checkpoint:
        return self._checkpoints.setdefault(prefix, Checkpoint(prefix, self.cache))

    @cached_property
    def checkpoints(self) -> list[Checkpoint]:
        return self._checkpoints_of(self.files)

    def _checkpoints_of(self, files: list[File]) -> list[Checkpoint]:
        return [self.checkpoint(prefix) for prefix in dict.fromkeys(filter(None, map(checkpoint_prefix, files)))]

    def checkpoints_in(self, folder: Path) -> list[Checkpoint]:
        """Also in a folder outside PATH."""
        return [found for found in self._checkpoints_of(self.cache.files_in(folder)) if found.exists]
