"""One model on the test bench: convert it, run it in both runtimes, and compare."""

import json
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

from zoodoctor.base import progress
from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import VerifyOptions
from zoodoctor.converters.conversion import Conversion
from zoodoctor.converters.request import Request
from zoodoctor.detection.detectors import detector_of
from zoodoctor.detection.heads import class_count
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.readers.replacement import Entry
from zoodoctor.workers.launcher import ChildFailed, Children, ending

from .comparison import Comparison, compare_detections, compare_values
from .original import Original, tensors_of
from .picture import load_picture
from .toolchain import Toolchain

_DETECTION_KEYS = ("detection_boxes", "detection_scores", "detection_classes", "detection_masks")
_USUAL_SIDE = 224


class ConversionFailed(Exception):
    def __init__(self, log: Path, status: int) -> None:
        super().__init__(f"The converter {ending(status)}")
        self.log, self.status = log, status


class InputRejected(Exception):
    """The message is TensorFlow's."""


class Bench:
    def __init__(
        self, conversion: Conversion, original: Original, tools: Toolchain, verifying: VerifyOptions, children: Children
    ) -> None:
        self.conversion, self.original, self.tools = conversion, original, tools
        self.verifying, self.children, model = verifying, children, original.model
        self.detects = {port.name for port in model.outputs} >= set(_DETECTION_KEYS[:3])
        pipeline = conversion.setting.export.pipeline
        detector = detector_of(model)
        sizes = (
            model.input_size if isinstance(model, GraphModel) else None,
            pipeline.working_size if pipeline else None,
            detector.resized_size if detector else None,
        )
        height, width = next(filter(None, sizes), (_USUAL_SIDE, _USUAL_SIDE))
        if not 0 < height * width <= 50_000_000:
            raise Refusal(f"A picture of {width}x{height} is past the limit of 50 million pixels.")
        self.picture = load_picture(verifying.image, height, width)
        self._conversions = 0

    @cached_property
    def job(self) -> dict[str, Any]:
        """What every worker is told of the input, and where the original's arrays lie."""
        folder = Path(tempfile.mkdtemp(dir=self.children.scratch))
        (folder / "picture.rgb").write_bytes(self.picture.tobytes())
        model = self.original.model
        nodes = model.served.needed_nodes if isinstance(model, GraphModel) and model.served else ()
        return {
            "pixels": str(folder / "picture.rgb"),
            "size": self.picture.size[::-1],
            "arrays": str(folder / "arrays.npz"),
            "detects": self.detects,
            "decodes": any(node.op.startswith("Decode") for node in nodes),
        }

    @cached_property
    def expected(self) -> dict[str, Any]:
        progress.doing("Running the original in TensorFlow")
        tensors = tensors_of(self.original.model)
        outputs = {key: tensor for key, tensor in tensors.items() if not self.detects or key in _DETECTION_KEYS}
        job = {**self.job, **self.original.source, "outputs": outputs, "signature": None}
        result: dict[str, Any] = self.children.work("TensorFlow", self.tools.tensorflow_python, "run_tensorflow", **job)
        if "rejected" in result:
            raise InputRejected(result["rejected"])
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
        status = self.children._replace(scratch=folder).run("The conversion", command, log)
        if status < 0:
            raise ChildFailed(f"The converter {ending(status)}")
        ir = next(folder.rglob("*.xml"), None)
        if status or ir is None or b"Failed to match nodes" in log.read_bytes():
            raise ConversionFailed(log, status)
        return ir

    def _request(self, replacements: Path | list[Entry] | None) -> Request:
        """That of the printed command, but for the spelling of its paths."""
        model, pipeline = self.original.model, self.conversion.setting.export.pipeline
        is_frozen_copy = isinstance(self.conversion.model, GraphModel) and self.conversion.model.is_unfrozen
        model = self.conversion.model if is_frozen_copy or not self.original.is_plain else model
        if isinstance(replacements, list):
            (self.children.scratch / "replacements.json").write_text(json.dumps(replacements, indent=4))
            replacements = self.children.scratch / "replacements.json"
        return Request(
            model,
            str((self.original.model if is_frozen_copy else model).path),
            is_frozen_copy,
            str(replacements) if replacements else None,
            str(pipeline.document.file.path) if pipeline else None,
        )

    def compare(self, ir: Path, *variations: str) -> dict[str, Comparison]:
        expected, plan = self.expected, self.conversion.plan
        progress.doing("Running the IR in OpenVINO")
        job = {"ir": str(ir), "variations": variations, "tensors": tensors_of(self.original.model), **self.job}
        job |= {
            "original": {**expected, "detections": None},
            "classes": class_count(plan.detector if plan else None) or 0,
        }
        runs = self.children.work("OpenVINO", self.tools.python, "run_openvino", **job)
        if not self.detects:
            return {name: compare_values(gaps) for name, gaps in runs.items()}
        first_id = plan.first_class_id if plan and self.tools.converter == "mo" else 1
        return {name: compare_detections(expected["detections"], found, first_id) for name, found in runs.items()}
