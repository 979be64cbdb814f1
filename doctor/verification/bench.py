"""One model on the test bench: convert it, run it in both runtimes, and compare."""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from zoodoctor.base import progress
from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import VerifyOptions
from zoodoctor.converters.conversion import Conversion
from zoodoctor.converters.request import Request
from zoodoctor.detection.heads import class_count
from zoodoctor.readers.graph import Node
from zoodoctor.readers.replacement import Entry
from zoodoctor.repairs.freezing import worker_source
from zoodoctor.workers.launcher import ChildFailed, Children, ending

from .comparison import Comparison, compare_detections, compare_values
from .picture import load_picture
from .toolchain import Toolchain

_DETECTION_KEYS = ("detection_boxes", "detection_scores", "detection_classes", "detection_masks")
_MOST_VALUES = 400_000
_USUAL_SIDE = 224


class ConversionFailed(Exception):
    def __init__(self, log: Path, status: int) -> None:
        super().__init__(f"The converter {ending(status)}")
        self.log, self.status = log, status


class Bench:
    def __init__(
        self,
        conversion: Conversion,
        frozen: Path | None,
        tools: Toolchain,
        verifying: VerifyOptions,
        children: Children,
    ) -> None:
        plan = conversion.plan
        assert plan is not None and plan.model.served is not None
        self.conversion, self.frozen = conversion, frozen
        self.plan, self.served, self.tools, self.verifying, self.children = (
            plan,
            plan.model.served,
            tools,
            verifying,
            children,
        )
        self.source = {"format": "binary", "graph": str(frozen)} if frozen else worker_source(plan.model)
        self.detects = all(key in self.served.outputs for key in _DETECTION_KEYS[:3])
        pipeline = plan.export.pipeline
        height, width = (
            plan.model.input_size or (pipeline.working_size if pipeline else None) or (_USUAL_SIDE, _USUAL_SIDE)
        )
        if not 0 < height * width <= 50_000_000:
            raise Refusal(f"A picture of {width}x{height} is past the limit of 50 million pixels.")
        self.picture = load_picture(verifying.image, height, width)
        self._conversions = 0

    def _input(self, node: Node) -> dict[str, Any]:
        shape = [1 if size < 0 else size for size in node.shape or ()]
        takes_picture = (len(shape) == 4 and shape[3] == 3) or (node.shape is None and self.detects)
        pixels = self.children.scratch / "picture.rgb"
        if takes_picture:
            shape = [shape[0] if shape else 1, self.picture.height, self.picture.width, 3]
            pixels.write_bytes(self.picture.tobytes())
        # A detector normalises by itself; other float models mostly want 0 to 1.
        divisor = 1 if self.detects or node.dtype == "uint8" else 255
        return {
            "shape": shape,
            "dtype": node.dtype or "float32",
            "pixels": takes_picture and str(pixels),
            "divisor": divisor,
        }

    @cached_property
    def original(self) -> dict[str, Any]:
        progress.doing("Running the original in TensorFlow")
        outputs = {key: node for key, node in self.served.outputs.items() if not self.detects or key in _DETECTION_KEYS}
        inputs = {node.name: self._input(node) for node in self.served.graph.placeholders}
        job = {
            "inputs": inputs,
            "outputs": outputs,
            "saved_inputs": "inputs.npz",
            "most_values": _MOST_VALUES,
            **self.source,
        }
        result: dict[str, Any] = self.children.work("TensorFlow", self.tools.tensorflow_python, "run_tensorflow", **job)
        return result

    def convert(self, replacements: Path | list[Entry] | None, *extra: str) -> Path:
        """The IR's XML."""
        progress.doing(f"Converting with {self.tools.converter} {self.tools.release}")
        self._conversions += 1
        folder = self.children.scratch / f"ir{self._conversions}"
        folder.mkdir()
        program, *arguments = self.conversion.by(self.tools.converter).command(self._request(replacements)).words()
        command = [self.tools.python, "-m", f"openvino.tools.{program}", *arguments]
        command += [*self.verifying.converter_args, *extra]
        log = folder / "converter.log"
        status = replace(self.children, scratch=folder).run("The conversion", command, log)
        if status < 0:
            raise ChildFailed(f"The converter {ending(status)}")
        ir = next(folder.rglob("*.xml"), None)
        if status or ir is None or b"Failed to match nodes" in log.read_bytes():
            raise ConversionFailed(log, status)
        return ir

    def _request(self, replacements: Path | list[Entry] | None) -> Request:
        """That of the printed command, but for the spelling of its paths."""
        model, pipeline = self.plan.model, self.plan.export.pipeline
        if isinstance(replacements, list):
            (self.children.scratch / "replacements.json").write_text(json.dumps(replacements, indent=4))
            replacements = self.children.scratch / "replacements.json"
        return Request(
            model,
            str(self.frozen or model.path),
            self.frozen is not None,
            str(replacements) if replacements else None,
            str(pipeline.document.file.path) if pipeline else None,
        )

    def compare(self, ir: Path, *variations: str) -> dict[str, Comparison]:
        original = self.original
        progress.doing("Running the IR in OpenVINO")
        names = [node.name for node in self.served.graph.placeholders]
        job = {
            "ir": str(ir),
            "saved_inputs": "inputs.npz",
            "input_names": names,
            "variations": variations,
            "most_values": _MOST_VALUES,
        }
        runs = self.children.work(
            "OpenVINO", self.tools.python, "run_openvino", classes=class_count(self.plan.detector) or 0, **job
        )
        if self.detects:
            return {
                name: compare_detections(original, outputs, self.plan.first_class_id) for name, outputs in runs.items()
            }
        return {name: compare_values(original, outputs, self.served.outputs) for name, outputs in runs.items()}
