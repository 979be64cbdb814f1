"""Builds IRs: with the converter's own command, or by running a convert.py."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from zoodoctor.base import progress
from zoodoctor.base.options import VerifyOptions
from zoodoctor.converters.conversion import Conversion
from zoodoctor.converters.request import ConversionRequest
from zoodoctor.cures.compression import CompressSafely, KeepFp32
from zoodoctor.cures.core.plan import SaveIr, Step
from zoodoctor.cures.core.preparing import RunSteps
from zoodoctor.cures.script import SCRIPT_NAME, write_script
from zoodoctor.readers.replacement import Entry

from .original import Original
from .runtimes.converting import Refused, RunConverter, RunScript
from .toolchain import Toolchain

IN_FP16: tuple[Step, ...] = (SaveIr(),)
IN_SAFE_FP16: tuple[Step, ...] = (CompressSafely(), SaveIr(fp16=False))
IN_FP32: tuple[Step, ...] = (SaveIr(fp16=False),)
CURED_IN_SAFE_FP16: tuple[Step, ...] = (CompressSafely(is_cure=True), SaveIr(fp16=False))
CURED_IN_FP32: tuple[Step, ...] = (KeepFp32(),)


class ConversionFailed(Exception):
    def __init__(self, log: Path, status: int) -> None:
        super().__init__(
            f"The converter ended with exit status {status}" if status else "The converter skipped a replacement"
        )
        self.log, self.status = log, status


@dataclass(frozen=True)
class Recipe:
    source: Path
    steps: tuple[Step, ...]
    """The steps from the source to an OpenVINO model."""
    saving: tuple[Step, ...] = IN_FP16

    def describe(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (step.describe() for step in (*self.steps, *self.saving)))))

    def describe_changes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (step.describe_change() for step in (*self.steps, *self.saving)))))


@dataclass(frozen=True)
class Builder:
    conversion: Conversion
    original: Original
    tools: Toolchain
    verifying: VerifyOptions

    def run_plan(self, plan: Recipe) -> Path | Refused:
        """Write the plan's convert.py and run it. Return the IR, which lies beside the script."""
        progress.announce(f"Trying to {', '.join(plan.describe()) or 'convert it again'}")
        script = self.tools.make_folder() / SCRIPT_NAME
        script.write_text(write_script((*plan.steps, *plan.saving)), encoding="utf-8")
        objects = self.verifying.custom_objects and os.path.abspath(self.verifying.custom_objects)
        refused = self.tools.converter_worker.run(RunScript(str(script), str(plan.source), objects, len(plan.saving)))
        return refused or script.with_name("model.xml")

    def run_converter(self, replacements: Path | list[Entry] | None = None) -> Path:
        """Run the command that `check` prints, and return the IR."""
        tools, folder = self.tools, self.tools.make_folder()
        progress.announce(f"Converting with {tools.converter} {tools.release}")
        if isinstance(replacements, list):
            (folder / "replacements.json").write_text(json.dumps(replacements, indent=4))
            replacements = folder / "replacements.json"
        # A model without a signature is given to the converter as it is, and a Keras file as its export.
        model = self.conversion.graph or self.original.model
        source, pipeline = str(model.path), self.conversion.setting.export.pipeline
        if self.original.model.is_unfrozen:
            source = tools.original_worker.run(RunSteps(self.original.freezing, source, str(folder)))
        config = str(pipeline.document.file.path) if pipeline else None
        request = ConversionRequest(
            model, source, self.original.model.is_unfrozen, str(replacements) if replacements else None, config
        )
        _, *arguments = self.conversion.converters[tools.converter].build_command(request).to_words()
        log = folder / "converter.log"
        arguments += self.verifying.converter_args
        status = tools.converter_worker.run(
            RunConverter(tools.converter, tuple(arguments), str(folder), str(log), not self.verifying.keeps_fp32)
        )
        if status or not (folder / "model.xml").exists() or b"Failed to match nodes" in log.read_bytes():
            raise ConversionFailed(log, status)
        return folder / "model.xml"
