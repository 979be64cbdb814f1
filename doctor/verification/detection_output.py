"""The recipes of --detection-output."""

from collections.abc import Iterator

from zoodoctor.detection.detectors import detector_of
from zoodoctor.detection.flow import PASS_THROUGH
from zoodoctor.detection.roles import Detector, Family
from zoodoctor.readers.textproto import Field
from zoodoctor.training.pipeline import Pipeline

from .bench import Bench
from .script import Recipe

_ROWS = "The output is [1,1,N,7]: image, class, score, xmin, ymin, xmax, ymax, with TensorFlow's class ids."
_SCALES = {"y_scale": 10.0, "x_scale": 10.0, "height_scale": 5.0, "width_scale": 5.0}


def detection_recipes(bench: Bench, frozen: Recipe, converting: str) -> Iterator[Recipe]:
    """A real DetectionOutput where the model is an SSD; else, or if that disagrees, its own outputs repacked."""
    model, verifying = bench.original.model, bench.verifying
    detector, size, layout = detector_of(model), list(bench.picture.size[::-1]), verifying.layout.upper()
    feeding = f"model = with_input_as(model, {layout!r}, {verifying.bgr})"
    change = (
        f"{_ROWS} The input is one {'BGR' if verifying.bgr else 'RGB'} picture of {size[1]}x{size[0]}, as {layout}."
    )
    if detector and detector.family is Family.SSD and detector.last_stage.activation:
        lines: tuple[str, ...] = (
            "roles = {",
            *(f"    {role!r}: {node!r}," for role, node in _roles(detector).items()),
            "}",
            f"settings = {_settings(detector, bench.conversion.setting.export.pipeline)!r}",
            f"model = with_detection_output(graph, scratch, {size}, roles, **settings)",
        )
        yield frozen.then(*lines, feeding, step="end it in a DetectionOutput, with static shapes", change=change)
    lines = (f"with_fixed_size(graph, {model.inputs[0].name!r}, {size})", converting, "model = repacked(model)")
    change += " It keeps TensorFlow's post-processing, so it needs a device that takes dynamic shapes."
    yield frozen.then(*lines, feeding, step="repack the detections into one output", change=change)


def _roles(detector: Detector) -> dict[str, str | None]:
    flow, stage, block = detector.flow, detector.last_stage, detector.preprocessing
    transpose = flow.producers[stage.decoder][0]
    return {
        "image": block.image,
        "resized": block.stack,
        "boxes": flow.back_through(flow.producers[transpose][0], PASS_THROUGH)[-1],
        "scores": stage.activation,
        "anchors": stage.anchor_chain[-1],
    }


def _settings(detector: Detector, pipeline: Pipeline | None) -> dict[str, object]:
    """Without a config, the API's defaults are tried. The comparison shows whether they were right."""
    model = pipeline.model if pipeline else Field("", 0)

    def number(path: str, default: float) -> float:
        value = model.number(path)
        return default if value is None or not abs(value) < 1e9 else value

    suppression = "post_processing.batch_non_max_suppression"
    return {
        "scales": [number(f"box_coder.faster_rcnn_box_coder.{name}", usual) for name, usual in _SCALES.items()],
        "overlap": number(f"{suppression}.iou_threshold", 0.6),
        "least": number(f"{suppression}.score_threshold", 0.0),
        "most": int(number(f"{suppression}.max_total_detections", 100)),
        "has_background": pipeline.has_background if pipeline else True,
        "clips_first": detector.last_stage.clips_before_nms,
    }
