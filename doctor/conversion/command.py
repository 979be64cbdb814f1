"""The command that converts the chosen model, from the user's working directory."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..command_line import CommandLine, Option
from ..converters import commands
from ..converters.commands import PIPELINE_FLAG
from ..options import Options
from ..project.pipeline import Purpose
from ..project.project import Project
from ..readers.files import Kind
from ..readers.log.run import Run
from ..shell import Shell
from .plan import Plan

DEFAULT_FIX_FOLDER = "fixed"
JSON_NAME = "custom_operations.json"
FROZEN_NAME = "frozen_inference_graph.pb"
_CARRIED = ("--reverse_input_channels", "--data_type", "--compress_to_fp16", "--input_shape", "--batch", "-b",
            "--mean_values", "--scale_values", "--scale", "--model_name")  # fmt: skip


@dataclass(frozen=True)
class Commands:
    convert: str | None = None
    ovc: str | None = None
    """The other way out, where `convert` runs Model Optimizer."""


class CommandWriter:
    def __init__(self, plan: Plan, project: Project, options: Options, run: Run | None, shell: Shell) -> None:
        self.plan, self.project, self.options, self.shell = plan, project, options, shell
        self.run = run if run and run.is_conversion else None

    def commands(self, written: Mapping[str, str], can_freeze: bool) -> Commands:
        """`written` maps a kind of repaired file to its path."""
        plan, model = self.plan, self.plan.model
        served = model.served
        takes_numbers = (
            served and served.graph.placeholders and all(n.dtype != "string" for n in served.graph.placeholders)
        )
        if served is None or model.is_for_tflite or (not takes_numbers and "frozen-graph" not in written):
            return Commands()
        source, needs_fix = self._local(model.file.path), False
        if "frozen-graph" in written and not served.is_inlined:
            source = written["frozen-graph"]
        elif model.is_unfrozen:
            if self.options.fix or not can_freeze:
                return Commands()
            source, needs_fix = os.path.join(DEFAULT_FIX_FOLDER, FROZEN_NAME), True
        elif model.is_saved_model:
            source = self._local(model.file.path.parent)
        ovc = self._line(commands.as_ovc(self._carried().without("--input_shape"), source=source), needs_fix)
        optimizer = self._model_optimizer(source, written, needs_fix)
        return Commands(optimizer, ovc if plan.detector else None) if optimizer else Commands(ovc)

    def _model_optimizer(self, source: str, written: Mapping[str, str], needs_fix: bool) -> str | None:
        plan, release, pipeline = self.plan, self.plan.release, self.plan.export.pipeline
        is_other_detector = getattr(plan.model.recognition, "is_detector", False)
        if not release.has_model_optimizer or plan.needed_release or is_other_detector:
            return None
        is_folder = plan.model.is_saved_model and source != written.get("frozen-graph")
        command = CommandLine(self._program(), (Option("--saved_model_dir" if is_folder else "--input_model", source),))
        if plan.model.file.kind is Kind.TEXT_GRAPH and not plan.model.is_unfrozen:
            command = command.set("--input_model_is_text")
        if is_folder and plan.model.meta and plan.model.meta.tags != ("serve",):
            command = command.set("--saved_model_tags", ",".join(plan.model.meta.tags))
        if plan.detector:
            if plan.cure is None or pipeline is None:
                return None
            if not plan.config_has_its_classes and (
                pipeline.purpose is Purpose.TRAINING or "pipeline-config" not in written
            ):
                return None
            json = written.get("replacement-config") or self._existing_json()
            needs_fix |= json is None
            command = command.set(plan.choice.json_flag, json or os.path.join(DEFAULT_FIX_FOLDER, JSON_NAME))
            command = command.set(
                PIPELINE_FLAG, written.get("pipeline-config") or self._local(pipeline.document.file.path)
            )
        command = CommandLine(command.program, command.options + self._carried().options)
        return self._line(commands.for_release(self._with_shape(command), release), needs_fix)

    def _installation(self) -> str | None:
        origin = self.run.origin if self.run else None
        if origin is None or (origin.releases and not origin.releases[0] <= self.plan.release <= origin.releases[1]):
            return None
        return origin.installation if (origin.system == "Windows") == (self.shell is not Shell.POSIX) else None

    def _program(self) -> tuple[str, ...]:
        return commands.model_optimizer(self.plan.release, self._installation(), self.shell.python)

    def _existing_json(self) -> str | None:
        plan = self.plan
        if plan.given and plan.given.file and plan.prediction and plan.prediction.is_right:
            return self._local(plan.given.file.path)
        names = plan.fitting_shipped
        if plan.given and plan.given.name in names:
            names = [plan.given.name]
        elif plan.given and plan.given.file:  # their own attributes are only in the regenerated file
            return None
        return commands.shipped_path(names[0], plan.release, self._installation()) if names else None

    def _carried(self) -> CommandLine:
        """What the user asked of the conversion, apart from the files."""
        options = self.run.invocation.arguments.options if self.run else ()
        kept = [option for option in options if option.flag in _CARRIED]
        return CommandLine((), tuple(o for o in kept if o.flag != "--input_shape" or self._fits_input(o.value or "")))

    def _fits_input(self, shape: str) -> bool:
        sizes = commands.shape_sizes(shape)
        inputs = self.plan.model.served.graph.placeholders if self.plan.model.served else []
        wanted = (-1, -1, -1, 3) if self.plan.detector else inputs[0].shape if len(inputs) == 1 else None
        if wanted is None:
            return True
        return len(sizes) == len(wanted) and all(s > 0 and w in (-1, s) for s, w in zip(sizes, wanted, strict=True))

    def _with_shape(self, command: CommandLine) -> CommandLine:
        plan = self.plan
        if plan.detector:
            shape = plan.input_shape(commands.shape_sizes(command.value("--input_shape") or ""))
            return command.without("--batch", "-b").set("--input_shape", shape) if shape else command
        shapes = [node.shape for node in plan.model.served.graph.placeholders] if plan.model.served else []
        open_batch = any(shape and shape[0] < 0 for shape in shapes)
        if open_batch and not plan.release.is_pip_package and not command.has("--input_shape", "--batch", "-b"):
            return command.set("--batch", "1")
        return command

    def _unpacked(self) -> str:
        archive = self.project.found.archive
        name = re.sub(r"(\.tar)?\.\w+$", "", archive.name if archive else "") + "-unpacked"
        return os.path.join(self.options.fix or ".", name).removeprefix("./")

    def _local(self, path: Path) -> str:
        project = self.project
        if project.found.archive and path.is_relative_to(project.root):
            shown = os.path.normpath(os.path.join(self._unpacked(), path.relative_to(project.root)))
        else:
            shown = project.shelf.shown(path)
        return os.path.join(".", shown) if shown.startswith("-") else shown

    def _line(self, command: CommandLine, needs_fix: bool) -> str:
        """With the steps that make the files it names, so that it runs as it stands."""
        steps = []
        if archive := self.project.found.archive:
            module = "zipfile" if archive.kind is Kind.ZIP else "tarfile"
            steps.append([self.shell.python, "-m", module, "-e", archive.shown, self._unpacked()])
        if needs_fix:
            steps.append(self.fix_words())
        return self.shell.chain(*map(self.shell.join, [*steps, command.words()]))

    def fix_words(self) -> list[str]:
        plan, options = self.plan, self.options
        words = ["zoodoctor", "check", options.path or "."]
        words += ["--config", plan.given.shown] if plan.given else []
        words += ["--pipeline-config", options.pipeline_config] if options.pipeline_config else []
        words += ["--outputs", ",".join(options.outputs)] if options.outputs else []
        words += [] if plan.choice.is_default else ["--openvino", str(plan.release).replace(" ", "")]
        return [*words, "--fix", DEFAULT_FIX_FOLDER, "--quiet"]
