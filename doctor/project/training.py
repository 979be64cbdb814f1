"""The files that the training configs lead to: label maps, records and the checkpoint to start from."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from .. import places
from ..readers.files import File, Kind
from . import schema
from .checkpoints import PART_SUFFIX, Checkpoint
from .datasets import SAMPLE_BYTES, Dataset, survey
from .document import read_document
from .label_map import LabelMap
from .naming import TEXT_KINDS
from .pipeline import Pipeline, Purpose
from .references import Reference, Status, resolve

if TYPE_CHECKING:
    from .project import Project


class Training:
    def __init__(self, project: "Project") -> None:
        self._project = project
        self.pipelines = [pipeline for pipeline in project.pipelines if pipeline.purpose is Purpose.TRAINING]

    @cached_property
    def references(self) -> list[Reference]:
        return [reference for pipeline in self.pipelines for reference in resolve(pipeline, self._project.root)]

    def named(self, field_name: str, pipeline: Pipeline | None = None) -> list[Reference]:
        return [r for r in self.references if r.field.name == field_name and pipeline in (None, r.pipeline)]

    def files_of(self, reference: Reference) -> list[File]:
        """What a path names. For another machine's path, the project's one file of that name stands in."""
        project = self._project
        if reference.status is Status.FOUND:
            return [project.shelf.file(path) for path in reference.matches if not os.path.isdir(path)]
        namesakes = [file for file in project.files if file.name == places.base_name(reference.text)]
        return namesakes if reference.status is not Status.MISSING and len(namesakes) == 1 else []

    @cached_property
    def fine_tune_checkpoints(self) -> dict[Pipeline, Checkpoint]:
        """Also where the config names one of the checkpoint's files in place of the prefix."""
        found = {}
        for reference in self.named("fine_tune_checkpoint"):
            if reference.status is Status.FOUND and (checkpoint := self.meant_checkpoint(reference)):
                found[reference.pipeline] = checkpoint
        return found

    def meant_checkpoint(self, reference: Reference) -> Checkpoint | None:
        target, project = reference.target, self._project
        if not target.name:
            return None
        checkpoint = project.checkpoint(target.with_name(PART_SUFFIX.sub("", target.name) or target.name))
        if checkpoint.exists:
            return checkpoint
        if not os.path.isdir(target):
            return None
        inside = project.checkpoints_in(target) or project.checkpoints_in(target / "checkpoint")
        return inside[0] if len(inside) == 1 else None

    @cached_property
    def label_maps(self) -> dict[Path, LabelMap]:
        files = [file for reference in self.named("label_map_path") for file in self.files_of(reference)]
        files = [file for file in files if file.kind in TEXT_KINDS - {Kind.TEXT_GRAPH, Kind.PIPELINE_CONFIG}]
        # Without a config that names one, each label map that lies there is examined.
        files = files or self._project.meant_as(Kind.LABEL_MAP)
        return {file.path: LabelMap(read_document(file, schema.LABEL_MAP)) for file in dict.fromkeys(files)}

    def label_map_of(self, pipeline: Pipeline) -> LabelMap | None:
        files = [file for reference in self.named("label_map_path", pipeline) for file in self.files_of(reference)]
        return self.label_maps.get(files[0].path) if files else None

    @cached_property
    def record_sets(self) -> list[list[File]]:
        """The files of each input_path; without any, every record file of the project."""
        sets = {tuple(self.files_of(reference)): None for reference in self.named("input_path")}
        project = self._project
        loose = [file for file in project.files if Kind.TFRECORD in (file.kind, project.promise(file))]
        return [list(files) for files in sets if files] or ([loose] if loose else [])

    @cached_property
    def datasets(self) -> dict[Path, Dataset]:
        return {
            file.path: survey(file, SAMPLE_BYTES * file.size // max(sum(other.size for other in files), 1) + 1)
            for files in self.record_sets
            for file in files
            if file.kind is Kind.TFRECORD
        }

    def datasets_of(self, pipeline: Pipeline) -> list[Dataset]:
        files = [file for reference in self.named("input_path", pipeline) for file in self.files_of(reference)]
        return [self.datasets[file.path] for file in dict.fromkeys(files) if file.path in self.datasets]

    def ids_in_records(self) -> dict[str, int]:
        """Each class name that the records always write with one id."""
        seen: dict[str, set[int]] = {}
        for dataset in self.datasets.values():
            for name, ids in dataset.labels.items():
                seen.setdefault(name, set()).update(ids)
        return {name: min(ids) for name, ids in seen.items() if len(ids) == 1}
