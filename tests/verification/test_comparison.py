import math

import pytest

from zoodoctor.verification.comparison import compare_detections, compare_values


def array(shape, values, *names):
    return {"shape": shape, "values": values, "names": list(names)}


def tensorflows(score=0.9):
    return {
        "detection_boxes": array([1, 1, 4], [0.1, 0.2, 0.5, 0.6]),
        "detection_scores": array([1, 1], [score]),
        "detection_classes": array([1, 1], [2]),
        "detection_masks": array([1, 1, 1, 2], [0.0, 1.0]),
    }


@pytest.mark.parametrize(
    ("row", "mask", "agrees"),
    [
        ([0, 2, 0.89, 0.21, 0.1, 0.6, 0.5], [0.01, 0.99], True),
        ([0, 1, 0.9, 0.2, 0.1, 0.6, 0.5], [0, 1], False),
        ([0, 2, 0.8, 0.2, 0.1, 0.6, 0.5], [0, 1], False),
        ([0, 2, 0.9, 0.1, 0.2, 0.5, 0.6], [0, 1], False),
        ([0, 2, 0.9, 0.2, 0.1, 0.6, 0.5], [1, 0], False),
        ([0, 2, math.nan, 0.2, 0.1, 0.6, 0.5], [0, 1], False),
    ],
    ids=["rounded", "class", "score", "x and y swapped", "mask", "not a number"],
)
def test_a_detection_must_agree_in_class_score_box_and_mask(row, mask, agrees):
    converted = [array([1, 1, 1, 7], row), array([1, 1, 2], mask, "masks")]
    assert compare_detections(tensorflows(), converted).agrees == agrees


def test_a_model_without_a_background_class_has_ids_from_zero():
    converted = [array([1, 1, 1, 7], [0, 1, 0.9, 0.2, 0.1, 0.6, 0.5])]
    assert [compare_detections(tensorflows(), converted, first).agrees for first in (0, 1)] == [True, False]


def test_no_detections_prove_nothing():
    result = compare_detections(tensorflows(score=0), [array([1, 1, 1, 7], [-1, 0, 0, 0, 0, 0, 0])])
    assert (result.compared, result.agrees) == (0, False)


@pytest.mark.parametrize(("values", "agrees"), [([10.1, 0], True), ([11, 0], False), ([10, math.inf], False)])
def test_other_outputs_are_compared_by_value(values, agrees):
    assert compare_values({"y": array([2], [10, 0])}, [array([2], values)], {"y": "y"}).agrees == agrees
