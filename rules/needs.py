"""The facts that many rules start from. Each raises Skip, with the reason, where the case lacks it."""

from zoodoctor.case import Case
from zoodoctor.conversion.plan import Plan
from zoodoctor.detection.served import Served
from zoodoctor.errors import Damaged
from zoodoctor.finding import Severity
from zoodoctor.project.checkpoints import Checkpoint
from zoodoctor.project.datasets import Dataset
from zoodoctor.project.models import Model
from zoodoctor.project.pipeline import Pipeline
from zoodoctor.project.project import Project
from zoodoctor.project.weights import Weights
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.installed import Environment
from zoodoctor.readers.ir import Ir, read_ir
from zoodoctor.rule import Skip, need


def project(case: Case) -> Project:
    return need(case.project, "no files were given")


def training_configs(case: Case) -> list[Pipeline]:
    return need(project(case).training.pipelines, "no pipeline.config that is trained with")


def fine_tunings(case: Case) -> list[tuple[Pipeline, Checkpoint, Weights]]:
    training_configs(case)
    sources = project(case).training.fine_tune_checkpoints.items()
    found = [(pipeline, checkpoint, checkpoint.weights) for pipeline, checkpoint in sources if checkpoint.weights]
    return need(found, "no fine_tune_checkpoint that can be read here")


def datasets(case: Case) -> list[Dataset]:
    return need(list(project(case).training.datasets.values()), "no TFRecord file")


def plan(case: Case) -> Plan:
    project(case)
    return need(case.plan, "no graph that can be read")


def served_model(case: Case) -> tuple[Model, Served]:
    model = plan(case).model
    return model, need(model.served, "the graph cannot be followed")


def frozen_model(case: Case) -> tuple[Model, Served]:
    model, served = served_model(case)
    if model.is_unfrozen:
        raise Skip("the graph is not frozen")
    return model, served


def irs(case: Case) -> list[tuple[File, Ir]]:
    found = project(case)
    readings = [(file, found.shelf.reading(file, read_ir)) for file in found.of_kind(Kind.IR)]
    return need([(file, ir) for file, ir in readings if not isinstance(ir, Damaged)], "no IR")


def environment(case: Case) -> Environment:
    if case.run and not case.options.environment:
        raise Skip("the log may come from another environment")
    packages = case.environment.packages
    if not (case.environment.tensorflow or "openvino-dev" in packages):
        raise Skip("neither TensorFlow nor Model Optimizer is installed here; --environment names another environment")
    return case.environment


def unconvertible_severity(case: Case) -> Severity:
    """A download, or what a trainer wrote by itself, is healthy even if it cannot be converted."""
    export = case.export
    is_by_product = export is not None and (export.is_download or export.is_training_output)
    return Severity.NOTE if is_by_product and not case.means_to_convert else Severity.ERROR
