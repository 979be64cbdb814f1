"""Compares all the outputs of a model: each tensor by itself, and detections as sets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from zoodoctor.workers.arrays import Array, Arrays

from .detections import (
    DetectionPorts,
    DetectionResult,
    Detections,
    compare_best_detections,
    compare_detections,
    read_detections,
)
from .tensors import EXACT, Strictness, compare_tensors, find_losses, is_saturated, measure_relative_error

Calls = Sequence[Arrays]
"""The outputs for each of several inputs."""


@dataclass(frozen=True)
class OutputsResult:
    faults: tuple[str, ...] = ()
    blind: tuple[str, ...] = ()
    """Outputs that agree, and would have agreed for a wrong IR too."""
    error: float = 0
    wrong_samples: tuple[int, ...] = ()
    compared: int = 0
    matched: int = 0
    """`compared` and `matched` count detections where there are any, and otherwise outputs."""
    unchanging: tuple[str, ...] = ()
    """The blind outputs that are the same for every input."""


def list_detections(calls: Calls, ports: DetectionPorts) -> list[Detections]:
    return [found for call in calls for found in read_detections(call, ports)]


def _select(calls: Calls, name: str) -> list[Array]:
    return [call[name] for call in calls]


def _list_box_outputs(first: Arrays, ports: DetectionPorts | None) -> list[str]:
    """Return the outputs whose order follows that of the boxes."""
    if ports is None:
        return []
    rows = first[ports.scores].shape
    return [name for name, values in first.items() if name in ports.names or values.shape[: len(rows)] == rows]


def compare_outputs(
    expected: Calls,
    actual: Calls,
    detections: DetectionPorts | None,
    steps: Mapping[str, float],
    strictness: Strictness = EXACT,
    shaken: Sequence[Calls] = (),
    near_ties: Sequence[Calls] = (),
) -> OutputsResult:
    """`steps` has the quantisation step of each output."""
    results = {}
    for name in actual[0]:
        results[name] = compare_tensors(
            _select(expected, name),
            _select(actual, name),
            strictness,
            steps.get(name, 0),
            [_select(run, name) for run in shaken],
            [_select(run, name) for run in near_ties],
        )
    blind = [
        name
        for name, result in results.items()
        if not result.is_informative or (not steps.get(name) and is_saturated(_select(expected, name)))
    ]
    faults = []
    wrong = []
    counts = (len(results), sum(result.agrees for result in results.values()))
    if detections and set(detections.names) <= results.keys():
        in_order = [results.pop(name) for name in _list_box_outputs(expected[0], detections) if name in results]
        ours = list_detections(expected, detections)
        total = sum(map(len, ours))
        found = DetectionResult(total, total, 0)
        # Only where an element differs, or noise has widened the allowance, may boxes have changed places.
        if shaken or not all(result.agrees for result in in_order):
            rivals = [list_detections(run, detections) for run in (*shaken, *near_ties)]
            found = compare_detections(ours, list_detections(actual, detections), rivals)
        blind = [name for name in blind if name in results]
        if not found.is_informative:
            blind.append(detections.scores)
        faults, counts = _describe_detections(found), (found.compared, found.matched)
        wrong = [min(index, len(expected) - 1) for index in found.wrong_pictures] if faults else []
    faults += [f"{name} {result.reason}" for name, result in results.items() if not result.agrees]
    wrong += [index for result in results.values() for index in result.wrong_samples]
    unchanging = tuple(name for name in blind if name not in results or not results[name].is_informative)
    error = max((result.error for result in results.values()), default=0)
    return OutputsResult(tuple(faults), tuple(blind), error, tuple(dict.fromkeys(wrong)), *counts, unchanging)


def compare_approximately(expected: Calls, actual: Calls, detections: DetectionPorts, share: float) -> OutputsResult:
    """Compare the best detections, for an IR that by design computes them in another way."""
    detections = replace(detections, extras=tuple(name for name in detections.extras if name == "detection_masks"))
    ours = list_detections(expected, detections)
    theirs = list_detections(actual, detections)
    found = compare_best_detections(ours, theirs, share)
    wrong = tuple(min(index, len(expected) - 1) for index in found.wrong_pictures)
    blind = () if found.compared else (detections.scores,)
    return OutputsResult(tuple(_describe_detections(found)), blind, 0, wrong, found.compared, found.matched, blind)


def _describe_detections(found: DetectionResult) -> list[str]:
    if found.agrees:
        return []
    return [f"it has {found.matched} of the original's {found.compared} detections, and {found.invented} others"]


def measure_losses(expected: Calls, actual: Calls, detections: DetectionPorts | None, limit: float) -> list[float]:
    """Return for each input what a lower precision costs, or 0 where that is within the limit."""
    losses = np.zeros(len(expected))
    # A detector is judged by what it detects. Its raw outputs count only where that is nothing.
    has_detections = detections and any(map(len, list_detections(expected, detections)))
    of_boxes = list(actual[0]) if has_detections else _list_box_outputs(expected[0], detections)
    for name in actual[0]:
        wanted = _select(expected, name)
        if name not in of_boxes and wanted[0].dtype.kind not in "SU" and all(values.size for values in wanted):
            losses = np.maximum(losses, find_losses(wanted, _select(actual, name), limit))
    if detections:
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            result = compare_approximately(pair[:1], pair[1:], detections, 0.7)
            if result.faults:
                losses[index] = max(losses[index], 1 - result.matched / (1 + result.compared))
    return list(losses)


def measure_error(expected: Arrays, actual: Arrays, detections: DetectionPorts | None) -> float:
    """Return the largest difference of one call, as a share of its output's largest value."""
    of_boxes = set(_list_box_outputs(expected, detections)) - {detections.scores if detections else ""}
    names = [name for name in actual if name not in of_boxes and expected[name].dtype.kind not in "SU"]
    if detections and expected[detections.scores].shape != actual[detections.scores].shape:
        best = [np.max(call[detections.scores], initial=0) for call in (expected, actual)]
        return measure_relative_error(*map(np.asarray, best))
    return max((measure_relative_error(expected[name], actual[name]) for name in names), default=0)
