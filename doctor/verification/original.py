"""The user's model in the form in which it is run, and the steps that lead there from their files."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoodoctor.base import progress
from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import VerifyOptions
from zoodoctor.base.prose import format_list
from zoodoctor.converters.conversion import Conversion
from zoodoctor.cures.core.freezing import FreezeGraph, FreezeSavedModel
from zoodoctor.cures.core.plan import Locate, Step
from zoodoctor.cures.core.preparing import RunSteps
from zoodoctor.cures.keras_export import ExportKeras
from zoodoctor.cures.signatures import AddSignature
from zoodoctor.cures.training_switches import FixTrainingSwitches
from zoodoctor.models.formats.keras import KerasModel
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model, open_model
from zoodoctor.models.side_effects import find_side_effects, list_unknown_operations
from zoodoctor.readers.graph import Node
from zoodoctor.readers.served import find_inference_outputs
from zoodoctor.readers.sniff import identify
from zoodoctor.repairs.freezing import GRAPH_FORMS, NotFrozen, plan_freezing
from zoodoctor.training.checkpoints import Checkpoint
from zoodoctor.workspace.workspace import Workspace

from .runtimes.converting import ImportLibraries
from .runtimes.litert import LiteModel
from .runtimes.tensorflow import TensorFlowModel
from .toolchain import Toolchain

_DEFAULT_SIGNATURE = "serving_default"


class NotRunnable(Exception):
    """The original cannot be run. The message says why."""


@dataclass(frozen=True)
class Original:
    model: Model
    """The model itself, or the export of a Keras file."""
    runnable: TensorFlowModel | LiteModel
    operations: Sequence[Node]
    """The operations that the outputs need."""
    opening: tuple[Step, ...]
    """The steps from the user's files to that model."""
    freezing: tuple[Step, ...] = ()
    """The steps from there to a frozen graph."""
    switches: Mapping[str, float] = field(default_factory=dict)
    """Inputs that only turn training on, and the values that turn it off."""


def prepare_original(
    conversion: Conversion, workspace: Workspace, outputs: Sequence[str], verifying: VerifyOptions, tools: Toolchain
) -> Original:
    model = conversion.model
    opening: tuple[Step, ...] = ()
    if model.path.is_relative_to(workspace.root) and model.path != workspace.root:
        opening = (Locate(model.path.relative_to(workspace.root).as_posix()),)
    if verifying.signature and not model.is_saved_model:
        raise Refusal("Only a SavedModel has signatures.")
    if model.is_lite and not model.damage:
        return _prepare_lite_model(model, opening, tools)
    if not isinstance(model, KerasModel | GraphModel) or model.damage:
        raise NotRunnable("the file cannot be read as a model")
    if "tensorflow" not in tools.original_packages:
        raise Refusal('TensorFlow is needed to run the original. In zoodoctor\'s folder, run: pip install ".[all]"')
    tools.original_worker.submit(ImportLibraries(("tensorflow",)))
    if tools.uses_ovc and not verifying.ir:
        tools.converter_worker.submit(ImportLibraries(("tensorflow",)))
    if isinstance(model, KerasModel):
        export = _plan_export(model, conversion, verifying)
        opening, model = (*opening, export), _make_saved_model(export, model, verifying, tools)
    if model.meta is None or model.served is None or model.is_for_tflite or model.lacks_variables:
        raise NotRunnable("it is only a part of a model, which TensorFlow cannot run")
    if model.is_unfrozen:
        return _prepare_checkpoint(model, opening, workspace.find_checkpoint(conversion.setting.export), outputs)
    if not model.is_saved_model:
        _refuse_side_effects(model, None)
        steps = (FreezeGraph(GRAPH_FORMS[model.file.kind], tuple(model.served.output_nodes)),)
        return _describe_graph(model, TensorFlowModel(str(model.path), steps), model.served.needed_nodes, opening)
    if model.lacks_signature:
        _refuse_side_effects(model, None)
        signing = AddSignature(verifying.signature)
        signed = _make_saved_model(signing, model, verifying, tools)
        return _prepare_saved_model(signed, (*opening, signing), None)
    return _prepare_saved_model(model, opening, verifying.signature)


def _prepare_lite_model(model: Model, opening: tuple[Step, ...], tools: Toolchain) -> Original:
    if not tools.uses_ovc:
        raise Refusal("verify converts a TensorFlow Lite model with ovc. Leave out --converter mo.")
    if tools.original_packages.isdisjoint({"ai_edge_litert", "tensorflow"}):
        raise Refusal('LiteRT is needed to run the original. In zoodoctor\'s folder, run: pip install ".[all]"')
    flex = [node.op.removeprefix("Flex") for node in model.operations if node.op.startswith("Flex")]
    if unsafe := list_unknown_operations(flex):
        raise Refusal(
            f"{model.file.display_path} has {format_list(unsafe)}, which could reach outside the model. It is not run."
        )
    return Original(model, LiteModel(str(model.path)), model.operations, opening)


def _plan_export(model: KerasModel, conversion: Conversion, verifying: VerifyOptions) -> ExportKeras:
    content = model.content
    if content is None or not content.has_architecture:
        raise NotRunnable("it holds weights and no model")
    if content.has_own_code or (content.custom_layers and not verifying.custom_objects):
        raise NotRunnable("loading it would run code")
    if content.needs_keras_2 and "tf-keras" not in conversion.setting.packages:
        raise NotRunnable("only Keras 2 loads it, and tf-keras is not installed")
    return ExportKeras(content.needs_keras_2)


def _make_saved_model(step: Step, model: Model, verifying: VerifyOptions, tools: Toolchain) -> GraphModel:
    progress.announce(f"Loading {model.file.display_path} with TensorFlow")
    objects = verifying.custom_objects and os.path.abspath(verifying.custom_objects)
    folder = tools.original_worker.run(RunSteps((step,), str(model.path), str(tools.make_folder()), objects))
    made = open_model(identify(Path(folder, "saved_model.pb"), model.file.display_path))
    assert isinstance(made, GraphModel)
    return made


def _prepare_saved_model(model: GraphModel, opening: tuple[Step, ...], signature: str | None) -> Original:
    assert model.meta is not None and model.served is not None
    if signature and signature not in model.signatures:
        raise Refusal(f"There is no signature {signature}. The model has {format_list(model.signatures)}.")
    key = signature or (_DEFAULT_SIGNATURE if _DEFAULT_SIGNATURE in model.signatures else model.signatures[0])
    _refuse_side_effects(model, key)
    is_served = model.meta.signatures[key] is model.meta.signature
    operations = model.served.needed_nodes if is_served else []
    has_state = any(node.op.startswith("Assign") for node in model.operations)
    tags = tuple(model.meta.tags)
    runnable = TensorFlowModel(str(model.path), (FreezeSavedModel(key, tags),), key, tags, has_state)
    return _describe_graph(model, runnable, operations, opening)


def _prepare_checkpoint(
    model: GraphModel, opening: tuple[Step, ...], checkpoint: Checkpoint | None, outputs: Sequence[str]
) -> Original:
    assert model.meta is not None and model.served is not None
    if not outputs and not model.can_be_frozen:
        outputs = find_inference_outputs(model.served)
    try:
        step = plan_freezing(model, checkpoint, outputs)
    except NotFrozen as reason:
        raise NotRunnable(f"the graph cannot be frozen: {reason}") from None
    assert isinstance(step, FreezeGraph)
    operations = list(model.meta.graph.prune_to(step.outputs))
    return _describe_graph(model, TensorFlowModel(str(model.path), (step,)), operations, opening)


def _describe_graph(
    model: GraphModel, runnable: TensorFlowModel, operations: Sequence[Node], opening: tuple[Step, ...]
) -> Original:
    original = Original(model, runnable, operations, opening, runnable.freezing)
    if switches := _find_training_switches(operations):
        fixing = FixTrainingSwitches(tuple(switches.items()))
        return replace(original, freezing=(*original.freezing, fixing), switches=switches)
    return original


def _find_training_switches(operations: Sequence[Node]) -> dict[str, float]:
    """A scalar input counts if its name says so, or if it is a flag in a graph with dropout or batch statistics."""
    can_train = any(node.op.startswith(("Random", "FusedBatchNorm")) for node in operations)
    switches = {}
    for node in operations:
        if node.op != "Placeholder" or node.shape:
            continue
        if re.search("keep_?prob|drop|training|phase", node.name) or (can_train and node.dtype == "bool"):
            switches[node.name] = 1.0 if "keep" in node.name else 0.0
    return switches


def _refuse_side_effects(model: GraphModel, signature: str | None) -> None:
    operations = find_side_effects(model, signature=signature)
    if operations and all("PyFunc" in name for name in operations):
        raise NotRunnable("it calls Python code")
    if operations == ["XlaCallModule"]:
        raise NotRunnable("it is one opaque module, exported from JAX")
    if operations:
        raise Refusal(
            f"{model.file.display_path} has {format_list(operations)}, which could reach outside the model. "
            "It is not run."
        )
