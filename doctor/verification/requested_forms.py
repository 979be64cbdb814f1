"""The steps for an IR that the user asked for: one [1,1,N,7] output, or static shapes."""

import re
from collections.abc import Iterator

from zoodoctor.base.errors import Refusal
from zoodoctor.base.prose import format_list
from zoodoctor.cures.core.plan import Step
from zoodoctor.cures.detection_output import EndInDetectionOutput, RepackDetections
from zoodoctor.cures.picture_input import AdaptPictureInput
from zoodoctor.cures.static_shape import FixInputShapes
from zoodoctor.detection.flow import PASS_THROUGH
from zoodoctor.detection.roles import Detector, Family
from zoodoctor.readers.graph import fits_shape, format_shape
from zoodoctor.readers.textproto import Field
from zoodoctor.training.pipeline import Pipeline

from .runtimes.records import PortSpec
from .verdict import Judge

_SCALES = {"y_scale": 10.0, "x_scale": 10.0, "height_scale": 5.0, "width_scale": 5.0}
_USUAL_SIZE = (224, 224)


def list_requested_forms(judge: Judge, pipeline: Pipeline | None) -> Iterator[tuple[tuple[Step, ...], Step | None]]:
    """Yield the steps that end each form, and the one that converts its graph. The best form comes first."""
    verifying = judge.verifying
    shapes = plan_static_shapes(judge)
    if not verifying.detection_output:
        yield ((shapes,) if shapes else ()), None
        return
    ports, picture = judge.get_reference().detections, judge.inputs.generator.picture
    if ports is None or ports.classes is None or picture is None or shapes is None or picture.axes != "NHWC":
        raise Refusal("--detection-output needs a model that takes pictures, and gives boxes, scores and classes.")
    feeding = AdaptPictureInput(verifying.layout.upper(), verifying.bgr)
    detector = judge.runner.original.model.detector
    if detector and detector.family is Family.SSD and detector.last_stage.activation:
        _, height, width, _ = dict(shapes.shapes)[picture.port.name]
        yield (feeding,), _plan_detection_output(detector, pipeline, (height, width))
    masks = "detection_masks" if "detection_masks" in ports.extras else None
    yield (shapes, RepackDetections(ports.boxes, ports.scores, ports.classes, masks), feeding), None


def plan_static_shapes(judge: Judge) -> FixInputShapes | None:
    verifying = judge.verifying
    if not (verifying.asks_for_static_shapes or verifying.detection_output):
        return None
    ports = [port for port in judge.interface.inputs if port.name not in judge.runner.original.switches]
    given = _parse_shapes(verifying.input_shape, ports)
    return FixInputShapes(tuple((port.name, given.get(port.name) or _complete_shape(port, judge)) for port in ports))


def _parse_shapes(texts: tuple[str, ...], ports: list[PortSpec]) -> dict[str, tuple[int, ...]]:
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=")
        named = [port for port in ports if not name or name in (own.removesuffix(":0") for own in port.names)]
        if len(named) != 1:
            raise Refusal(
                f"The model takes {format_list(port.name for port in ports)}. Write --input-shape NAME=1,... for each."
            )
        shape, wanted = tuple(map(int, re.findall(r"\d+", sizes))), named[0].shape
        if wanted is not None and not fits_shape(wanted, shape):
            raise Refusal(f"--input-shape {text} does not fit {named[0].name}, which takes {format_shape(wanted)}.")
        shapes[named[0].name] = shape
    return shapes


def _complete_shape(port: PortSpec, judge: Judge) -> tuple[int, ...]:
    """A free batch becomes 1, and a detector's picture takes its working size. Other sizes are the user's to give."""
    generator, shape = judge.inputs.generator, list(port.shape or ())
    size = generator.size or (_USUAL_SIZE if judge.verifying.detection_output else None)
    if generator.picture and generator.picture.port is port and size:
        known = {"H": size[0], "W": size[1]}
        shape = [
            own if own > 0 else known.get(axis, own) for axis, own in zip(generator.picture.axes, shape, strict=False)
        ]
    if shape[:1] == [-1] and len(shape) > 1:
        shape[0] = 1
    if port.shape is None or -1 in shape:
        raise Refusal(
            f"{port.name} takes {format_shape(port.shape)}, and a static IR needs every size. Give --input-shape."
        )
    return tuple(shape)


def _plan_detection_output(detector: Detector, pipeline: Pipeline | None, size: tuple[int, int]) -> Step:
    """Without a config, the API's defaults are tried. The comparison shows whether they were right."""
    flow, stage = detector.flow, detector.last_stage
    transpose = flow.producers[stage.decoder][0]
    roles = {
        "resized": detector.preprocessing.stack,
        "boxes": flow.walk_back_through(flow.producers[transpose][0], PASS_THROUGH)[-1],
        "scores": stage.activation or "",
        "anchors": stage.anchor_chain[-1],
    }
    model = pipeline.model if pipeline else Field("", 0)

    def read_number(path: str, default: float) -> float:
        value = model.get_number(path)
        return default if value is None or not abs(value) < 1e9 else value

    suppression = "post_processing.batch_non_max_suppression"
    return EndInDetectionOutput(
        size,
        tuple(roles.items()),
        tuple(read_number(f"box_coder.faster_rcnn_box_coder.{name}", usual) for name, usual in _SCALES.items()),
        read_number(f"{suppression}.iou_threshold", 0.6),
        read_number(f"{suppression}.score_threshold", 0.0),
        int(read_number(f"{suppression}.max_total_detections", 100)),
        pipeline.has_background if pipeline else True,
        stage.clips_before_nms,
    )
