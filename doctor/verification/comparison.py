"""Compare what TensorFlow and OpenVINO computed."""

import math
from dataclasses import dataclass, replace
from typing import Any

from .result import Detection

BEST = 10
LEAST_SCORE = 0.01
SCORE_TOLERANCE = BOX_TOLERANCE = 0.02
MASK_TOLERANCE = 0.05
VALUE_TOLERANCE = 0.02
DETECTION_TOLERANCES = (
    f"Each of TensorFlow's {BEST} best detections must come out of OpenVINO with the same class, a score within "
    f"{SCORE_TOLERANCE}, corners within {BOX_TOLERANCE} of the picture, "
    f"and any mask within {MASK_TOLERANCE} on average."
)
VALUE_TOLERANCES = (
    f"Each output must stay within {VALUE_TOLERANCE:.0%} of its largest value, within 0.001, or "
    "within one step if it is quantised."
)

Array = dict[str, Any]
"""`shape` and flat `values`; from OpenVINO also `names`."""


@dataclass(frozen=True)
class Comparison:
    compared: int
    matched: int
    summary: str
    original: tuple[Detection, ...] = ()
    converted: tuple[Detection, ...] = ()
    has_strays: bool = False
    differs_later: bool = False
    """The first call agrees, and the second does not."""

    @property
    def agrees(self) -> bool:
        return self.matched == self.compared > 0 and not self.has_strays


@dataclass(frozen=True)
class _Found:
    detection: Detection
    mask: list[float]


def _rows(array: Array | None, width: int) -> list[list[float]]:
    values = array["values"] if array and len(array["values"]) == math.prod(array["shape"]) else []
    return [values[start : start + width] for start in range(0, len(values), width)]


def _masks(array: Array | None) -> list[list[float]]:
    return _rows(array, math.prod(array["shape"][-2:])) if array else []


def _found(label: float, score: float, corners: list[float], masks: list[list[float]], index: int) -> _Found | None:
    if not all(map(math.isfinite, (label, score, *corners))):
        return None
    top, left, bottom, right = (min(max(corner, 0.0), 1.0) for corner in corners)
    return _Found(Detection(int(label), score, (top, left, bottom, right)), masks[index] if index < len(masks) else [])


def _as_tensorflow_gives_them(outputs: dict[str, Array]) -> list[_Found]:
    if not all(key in outputs for key in ("detection_boxes", "detection_scores", "detection_classes")):
        return []
    masks, count = _masks(outputs.get("detection_masks")), outputs["detection_scores"]["shape"][-1]
    columns = zip(
        outputs["detection_classes"]["values"],
        outputs["detection_scores"]["values"][:count],
        _rows(outputs["detection_boxes"], 4),
        strict=False,
    )
    return [found for index, row in enumerate(columns) if (found := _found(*row, masks, index))]


def _from_openvino(outputs: list[Array], first_class_id: int) -> list[_Found]:
    named = {name: array for array in outputs for name in array["names"]}
    table = next((array for array in outputs if array["shape"][-1:] == [7] and len(array["shape"]) != 3), None)
    if table is None:
        return _as_tensorflow_gives_them(named)
    masks, found = _masks(named.get("masks")), []
    for index, (picture, label, score, left, top, right, bottom) in enumerate(_rows(table, 7)):
        if picture != 0:
            break
        found.append(_found(label + 1 - first_class_id, score, [top, left, bottom, right], masks, index))
    return list(filter(None, found))


def _is_same(ours: _Found, theirs: _Found) -> bool:
    first, second = ours.detection, theirs.detection
    if first.label != second.label or abs(first.score - second.score) > SCORE_TOLERANCE:
        return False
    if max(abs(a - b) for a, b in zip(first.box, second.box, strict=True)) > BOX_TOLERANCE:
        return False
    if not ours.mask or len(ours.mask) != len(theirs.mask):
        return True
    return sum(abs(a - b) for a, b in zip(ours.mask, theirs.mask, strict=True)) / len(ours.mask) <= MASK_TOLERANCE


def compare_detections(original: dict[str, Array], converted: list[Array], first_class_id: int = 1) -> Comparison:
    """`first_class_id` is that of a DetectionOutput; TensorFlow's is 1."""

    def best_first(found: list[_Found]) -> list[_Found]:
        return sorted(
            (one for one in found if one.detection.score >= LEAST_SCORE), key=lambda one: -one.detection.score
        )

    wanted = best_first(_as_tensorflow_gives_them(original))[:BEST]
    offered = best_first(_from_openvino(converted, first_class_id))
    partners = [next((index for index, other in enumerate(offered) if _is_same(one, other)), None) for one in wanted]
    matched = [index for index in partners if index is not None]
    ceiling = (wanted[0].detection.score if wanted else LEAST_SCORE) + SCORE_TOLERANCE
    strays = sum(one.detection.score > ceiling for one in offered)
    masks = (
        ", masks included"
        if any(one.mask and offered[i].mask for one, i in zip(wanted, partners, strict=True) if i is not None)
        else ""
    )
    summary = f"{len(matched)} of TensorFlow's {len(wanted)} best detections came out of OpenVINO too{masks}"
    return Comparison(
        len(wanted),
        len(matched),
        summary + (f"; {strays} of OpenVINO's score higher than any of TensorFlow's" if strays else ""),
        tuple(replace(one.detection, matched=index is not None) for one, index in zip(wanted, partners, strict=True)),
        tuple(
            replace(one.detection, matched=i in matched)
            for i, one in enumerate(offered)
            if i < len(wanted) or i in matched
        ),
        bool(strays),
    )


def compare_values(gaps: list[dict[str, Any]]) -> Comparison:
    """For each output and call: the largest gap, or None; the largest value; and the step of a quantised output."""
    differing: dict[str, str] = {}
    for row in gaps:
        key, gap, when = row["key"], row["gap"], " on the second call" * row["call"]
        if gap is None:
            differing.setdefault(key, f"{key} is missing, of another shape or not finite{when}")
        elif gap > max(1e-3, VALUE_TOLERANCE * row["largest"], row["step"] * 1.01):
            differing.setdefault(key, f"{key} differs by {gap:.3g}{when}")
    count = len({row["key"] for row in gaps})
    summary = "; ".join([f"{count - len(differing)} of {count} outputs agree", *list(differing.values())[:3]])
    loses_state = bool(differing) and all(text.endswith("second call") for text in differing.values())
    return Comparison(count, count - len(differing), summary, differs_later=loses_state)
