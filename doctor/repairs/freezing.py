"""Freeze a graph, in a child process with the tensorflow extra."""

import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from zoodoctor.base import progress
from zoodoctor.base.prose import listed
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.side_effects import find_side_effects
from zoodoctor.readers.files import Kind
from zoodoctor.training.checkpoints import Checkpoint
from zoodoctor.workers.launcher import Children

FROZEN_NAME = "frozen_inference_graph.pb"
TENSORFLOW_EXTRA = 'pip install ".[tensorflow]"'


class NotFrozen(Exception):
    """The message says what freezing would take."""


class Freezing(NamedTuple):
    model: GraphModel
    checkpoint: Checkpoint | None
    outputs: list[str]


def has_tensorflow() -> bool:
    return importlib.util.find_spec("tensorflow") is not None


def worker_source(model: GraphModel) -> dict[str, object]:
    """How the workers are told where a model is and what it is."""
    path, tags = model.file.path, list(model.meta.tags) if model.meta else []
    if model.is_saved_model:
        generation = 2 if model.served and model.served.is_inlined else 1
        return {"format": f"saved_model_{generation}", "graph": str(path.parent), "tags": tags}
    return {
        "format": {Kind.TEXT_GRAPH: "text", Kind.META_GRAPH: "meta"}.get(model.file.kind, "binary"),
        "graph": str(path),
    }


def wanted_freezing(model: GraphModel, checkpoint: Checkpoint | None, named_outputs: Sequence[str]) -> Freezing | None:
    """None where there is a frozen graph already, or nothing to freeze. Raises NotFrozen where a decision is needed."""
    if model.meta is None or model.served is None:
        return None
    if not model.is_unfrozen and not model.is_saved_model:
        return None
    checkpoint = None if model.is_saved_model else checkpoint
    if model.is_unfrozen and (checkpoint is None or not checkpoint.is_whole):
        raise NotFrozen("no whole checkpoint lies beside it")
    outputs = [name.partition(":")[0] for name in named_outputs]
    if unknown := [name for name in outputs if name not in model.meta.graph.nodes and not model.served.is_inlined]:
        raise NotFrozen(f"it has no node named {listed(unknown)}")
    if not outputs and not model.can_be_frozen:
        raise NotFrozen(
            f"its outputs are ambiguous; name them with --outputs (it ends in {listed(model.served.outputs, 3)})"
        )
    if operations := find_side_effects(model, outputs):
        raise NotFrozen(
            f"it has {listed(operations)}, which could reach outside the model, so TensorFlow is not given it"
        )
    return Freezing(model, checkpoint, outputs or model.served.output_nodes)


def freeze(freezing: Freezing, children: Children, python: str | None = None) -> Path:
    if python is None and not has_tensorflow():
        raise NotFrozen(f"that needs TensorFlow; in zoodoctor's folder, run {TENSORFLOW_EXTRA}")
    progress.doing(f"Freezing {freezing.model.file.shown} with TensorFlow")
    target = children.scratch / FROZEN_NAME
    checkpoint = freezing.checkpoint.location if freezing.checkpoint else None
    job = {
        "checkpoint": checkpoint,
        "outputs": freezing.outputs,
        "target": str(target),
        **worker_source(freezing.model),
    }
    children.work("Freezing", python or sys.executable, "freeze", **job)
    return target
