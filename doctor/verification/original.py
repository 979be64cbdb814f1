"""The model as TensorFlow is to run it, and the lines of a script that get there from the user's file."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.base.prose import listed
from zoodoctor.converters.conversion import Conversion
from zoodoctor.models.formats.keras import KerasModel
from zoodoctor.models.formats.tflite import TfliteModel
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model, open_model
from zoodoctor.models.served import inference_outputs
from zoodoctor.models.side_effects import find_side_effects
from zoodoctor.readers.files import Kind
from zoodoctor.readers.sniff import identify
from zoodoctor.repairs.freezing import freeze, wanted_freezing, worker_source
from zoodoctor.workers.launcher import Children
from zoodoctor.workspace.workspace import Workspace

from .script import Recipe
from .toolchain import Toolchain


class NotRunnable(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Original:
    model: Model
    """A Keras file's export, the signature that was chosen, or the frozen form of a checkpoint."""
    recipe: Recipe
    """It leaves that model's place in `path`."""
    freezing: str | None = None
    """The call that gives the frozen graph and its outputs."""
    is_plain: bool = True
    """ovc converts the user's model into this one."""

    @property
    def source(self) -> dict[str, object]:
        if isinstance(self.model, GraphModel):
            return worker_source(self.model)
        return {"format": "tflite", "graph": str(self.model.path)}

    @property
    def frozen(self) -> Recipe | None:
        return self.recipe.then(f"graph, outputs = {self.freezing}") if self.freezing else None


def tensors_of(model: Model) -> dict[str, str]:
    """Each output's tensor, where a session runs the model."""
    if not isinstance(model, GraphModel) or model.served is None or model.meta is None:
        return {}
    signed = model.meta.signature.outputs if model.meta.signature else {}
    return {key: signed.get(key, f"{node}:0") for key, node in model.served.outputs.items()}


@dataclass(frozen=True)
class Preparation:
    conversion: Conversion
    workspace: Workspace
    tools: Toolchain
    children: Children

    def original(self, signature: str | None, outputs: Sequence[str]) -> Original:
        model = self.conversion.model
        recipe = Recipe().then(f"path = {self._place(model.path)}")
        if isinstance(model, TfliteModel) and not model.damage:
            return Original(model, recipe)
        if isinstance(model, KerasModel):
            recipe = self._exporting(model, recipe)
            model = self._made_by(recipe, "export")
        if not isinstance(model, GraphModel) or model.meta is None or model.is_for_tflite or model.lacks_variables:
            raise NotRunnable("it is no whole model that TensorFlow runs")
        if operations := find_side_effects(model):
            if all("PyFunc" in name for name in operations):
                raise NotRunnable("it calls Python code")
            raise Refusal(
                f"{model.file.shown} has {listed(operations)}, which could reach outside the model. It is not run."
            )
        if model.is_unfrozen:
            return self._with_checkpoint(model, recipe, outputs)
        if signature and model.signatures and signature not in model.signatures:
            raise Refusal(f"There is no signature {signature}. The model has {listed(model.signatures)}.")
        if signature and not model.is_saved_model:
            raise Refusal("Only a SavedModel has signatures.")
        if model.lacks_signature or signature not in (None, self._served_key(model)) or self._is_ambiguous(model):
            return self._with_signature(model, recipe, signature)
        return Original(model, recipe, self._freezing(model))

    def _place(self, path: Path) -> str:
        archive, root = self.workspace.found.archive, self.workspace.root
        if archive and path.is_relative_to(root):
            return f"unpacked({os.path.abspath(archive.path)!r}, {path.relative_to(root).as_posix()!r}, scratch)"
        return repr(str(path))

    def _exporting(self, model: KerasModel, recipe: Recipe) -> Recipe:
        content = model.content
        if content is None or not content.has_architecture or content.holds_code:
            raise NotRunnable(
                "loading it would run its code" if content and content.holds_code else "it holds no model"
            )
        if content.needs_keras_2 and "tf-keras" not in self.conversion.setting.packages:
            raise NotRunnable("only Keras 2 loads it, and tf-keras is not installed")
        function = "exported_by_keras_2" if content.needs_keras_2 else "exported"
        return recipe.then(
            f"path = {function}(path, scratch)", step="export the Keras file, without its training behaviour"
        )

    def _made_by(self, recipe: Recipe, name: str) -> Model:
        folder = run_recipe(recipe.then("return"), self.tools.tensorflow_python, self.children, "The export")
        made = open_model(identify(folder / name / "saved_model.pb", self.conversion.model.file.shown))
        assert made is not None
        return made

    @staticmethod
    def _served_key(model: GraphModel) -> str | None:
        return "serving_default" if "serving_default" in model.signatures else next(iter(model.signatures), None)

    def _is_ambiguous(self, model: GraphModel) -> bool:
        return len(model.signatures) > 1 and self._served_key(model) != "serving_default"

    def _freezing(self, model: GraphModel) -> str:
        if model.served and model.served.is_inlined:
            return f"frozen_signature(path, {self._served_key(model)!r})"
        if model.is_saved_model and model.meta:
            return f"frozen_session(path, {list(model.meta.tags)!r}, {tensors_of(model)!r})"
        return f"read_graph(path, {model.file.kind is Kind.TEXT_GRAPH}, {tensors_of(model)!r})"

    def _with_signature(self, model: GraphModel, recipe: Recipe, signature: str | None) -> Original:
        keys = model.signatures
        if not keys:
            listing = recipe.then(
                "Path(scratch, 'keys').write_text('\\n'.join(signatures_of(tf.saved_model.load(path))))", "return"
            )
            keys = (
                (run_recipe(listing, self.tools.tensorflow_python, self.children, "Loading") / "keys")
                .read_text()
                .splitlines()
            )
        if (key := signature or next(iter(keys), "")) not in keys:
            raise NotRunnable(f"it has no function {key} to make a signature of; it has {listed(keys) or 'none'}")
        others = [other for other in keys if other != key]
        change = f"The IR computes {key} alone; --signature chooses {listed(others, joiner='or')}." if others else ""
        step = f"{'choose the signature' if model.signatures else 'make a signature of'} {key}"
        recipe = recipe.then(f"path = with_one_signature(path, {key!r}, scratch)", step=step, change=change)
        return Original(self._made_by(recipe, "signed"), recipe, "frozen_signature(path, 'serving_default')", False)

    def _with_checkpoint(self, model: GraphModel, recipe: Recipe, outputs: Sequence[str]) -> Original:
        checkpoint = self.workspace.checkpoint_for(self.conversion.setting.export)
        if (
            not outputs
            and model.served
            and not model.can_be_frozen
            and len(own := inference_outputs(model.served)) == 1
        ):
            outputs = own
        freezing = wanted_freezing(model, checkpoint, outputs)
        if freezing is None or checkpoint is None:
            raise NotRunnable("its graph cannot be followed")
        frozen = open_model(identify(freeze(freezing, self.children, self.tools.tensorflow_python), model.file.shown))
        assert frozen is not None
        tensors = {name: f"{name}:0" for name in freezing.outputs}
        call = f"frozen_checkpoint(path, {self._place(checkpoint.prefix)}, {tensors!r})"
        is_ready = self.conversion.takes_checkpoint and not outputs
        switches = [port.name for port in frozen.inputs if port.shape == ()]
        change = f"The IR still takes {listed(switches)}: feed 1 for a keep probability, and 0 for a rate or a flag."
        step = f"freeze it at {listed(tensors)}" * (not is_ready)
        return Original(frozen, recipe.then(step=step, change=change * bool(switches)), call)


def written_recipe(recipe: Recipe, children: Children) -> Path:
    """The script, in a folder of its own."""
    script = Path(tempfile.mkdtemp(dir=children.scratch), "script.py")
    script.write_text(recipe.text, encoding="utf-8")
    return script


def run_recipe(recipe: Recipe, python: str, children: Children, what: str) -> Path:
    """The folder that holds its IR, and whatever it made on the way."""
    script = written_recipe(recipe, children)
    children.work(what, python, "run_script", script=str(script), folder=str(script.parent))
    return script.parent
