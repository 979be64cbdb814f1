"""Works out what the original is fed: its picture input, its working size, and the range that it expects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from zoodoctor.base import progress
from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import VerifyOptions
from zoodoctor.base.preprocessing import PREPROCESSINGS
from zoodoctor.converters.conversion import Conversion

from .data.datasets import Dataset, open_dataset
from .data.generated import Generator
from .data.pictures import read_picture
from .data.samples import Sample, find_picture_port
from .reference import OriginalRunner
from .runtimes.records import Interface
from .tasks.decisions import Tally, choose_class_output
from .tasks.detections import find_detection_ports, read_detections

_TRIAL_SAMPLES = 48
_MOST_PIXELS = 50_000_000


@dataclass(frozen=True)
class Inputs:
    generator: Generator
    dataset: Dataset | None = None
    data_range: str = "0..1"
    """How the pictures of the dataset are prepared."""
    is_range_assumed: bool = False
    evidence: str = ""

    def read_data(self, generator: Generator) -> Iterator[Sample]:
        return self.dataset.read_samples(generator, self.data_range) if self.dataset else iter(())


def plan_inputs(
    runner: OriginalRunner,
    interface: Interface,
    conversion: Conversion,
    verifying: VerifyOptions,
    calibrated: str | None,
) -> Inputs:
    """`calibrated` is the range for which a given INT8 IR was made. It is only a last hint."""
    original = runner.original
    picture = find_picture_port(interface.inputs, any(node.op.startswith("Decode") for node in original.operations))
    pipeline, detector = conversion.setting.export.pipeline, original.model.detector
    size = (pipeline.working_size if pipeline else None) or (detector.resized_size if detector else None)
    if size and not 0 < size[0] * size[1] <= _MOST_PIXELS:
        raise Refusal(f"A picture of {size[1]}x{size[0]} is past the limit of {_MOST_PIXELS:,} pixels.")
    if verifying.image and picture is None:
        raise Refusal(
            "--image gives a picture, and the model takes none. Give its inputs with --data, as an .npz file."
        )
    image = read_picture(verifying.image) if verifying.image else None
    dataset = open_dataset(verifying.data, verifying.samples) if verifying.data else None
    inputs = Inputs(Generator(interface.inputs, picture, None, size, image, original.switches, interface), dataset)
    if picture is None:
        return inputs
    if verifying.preprocess:
        return _expect_range(inputs, verifying.preprocess, "given with --preprocess")
    if not picture.port.dtype.startswith("float"):
        return _expect_range(inputs, "0..255", "the input takes bytes")
    if detector:
        return _expect_range(inputs, "0..255", "a detector of the Object Detection API normalises by itself")
    if known := original.model.find_input_range():
        return _expect_range(inputs, known.name, known.evidence)
    if dataset is None or dataset.read_pictures is None:
        return inputs
    if measured := _measure_range(runner, inputs):
        return measured
    hint = "as the IR's calibration suggests" if calibrated else "since nothing shows it"
    evidence = f"{calibrated or '0..1'}, assumed {hint}; --preprocess names it"
    return replace(inputs, data_range=calibrated or "0..1", is_range_assumed=True, evidence=evidence)


def _expect_range(inputs: Inputs, name: str, reason: str) -> Inputs:
    generator = replace(inputs.generator, preprocessing=name)
    return replace(inputs, generator=generator, data_range=name, evidence=f"{name} ({reason})")


def _measure_range(runner: OriginalRunner, inputs: Inputs) -> Inputs | None:
    """Take the range in which the original is most often right."""
    assert inputs.dataset is not None
    progress.announce("Finding the range that the model expects")
    accuracies = {}
    for name in sorted(PREPROCESSINGS, key=lambda name: name != "0..1"):
        tally = Tally()
        for first in range(0, _TRIAL_SAMPLES, 16):
            samples = list(islice(inputs.dataset.read_samples(inputs.generator, name), first, first + 16))
            if not samples:
                break
            if samples[0].label is None and samples[0].boxes is None:
                return None
            outputs = runner.start(samples).wait().outputs
            if not all(outputs):
                return None
            detections = find_detection_ports(outputs)
            scores = choose_class_output(outputs, inputs.dataset.classes)
            for sample, call in zip(samples, outputs, strict=True):
                if detections:
                    found = read_detections(call, detections)[0]
                    tally.add_detections(sample, found, found)
                elif scores:
                    tally.add_classes(sample, call[scores], call[scores])
        if not (metrics := tally.list_metrics()):
            return None
        accuracies[name] = metrics[0].original
    best, second = sorted(accuracies, key=lambda name: -accuracies[name])[:2]
    if accuracies[best] < 1.5 / (inputs.dataset.classes or 30):
        return None
    reason = (
        f"the original's {metrics[0].name} is {accuracies[best]:.2f} with it, "
        f"and {accuracies[second]:.2f} with {second}"
    )
    return _expect_range(inputs, best, reason)
