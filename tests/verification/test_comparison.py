import math

import pytest

from zoodoctor.verification.comparison import compare_detections, compare_values
from zoodoctor.verification.divergence import first_divergence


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


@pytest.mark.parametrize(("gap", "agrees"), [(0, True), (0.19, True), (0.21, False), (None, False)])
def test_other_outputs_are_compared_by_value(gap, agrees):
    assert compare_values([{"key": "y", "call": 0, "gap": gap, "largest": 10, "step": 0}]).agrees == agrees


def chain(*errors):
    rows = [{"name": f"n{i}", "op": "Relu", "inputs": [f"n{i - 1}"], "error": e} for i, e in enumerate(errors)]
    return first_divergence([{"weight": 0, "overflows": False, **row} for row in rows])


def test_the_first_divergence_is_where_the_error_jumps_and_stays():
    assert chain(0, 0.001, 0.5, 0.6).tensor == "n2"
    assert chain(0, 0.9, 0.001, 0.001, 0.3).tensor == "n4"  # a misplaced name harms nothing after it
    assert chain(0, None, 0.015, 0.04).tensor == "n2"
    assert chain(0, 0.001, 0.002) is None


def test_errors_that_only_add_up_are_called_so():
    assert "accumulate" in chain(0.001, 0.004, 0.009, 0.018, 0.03).why
