"""In which step of an OpenVINO application a failure was raised, whatever its words."""

import re
from enum import Enum, auto

from zoodoctor.engine.case import Case
from zoodoctor.logs.dialect import Tool
from zoodoctor.logs.transcript import Hit

ANY_FAILURE = ("Error", "Exception", "what():", "fail", "ERROR ]")
"""Phrases for a sign that rests on where a failure was raised."""
_NATIVE = ("", "RuntimeError", "Exception", "error", "GeneralFailure")


class Step(Enum):
    READING = auto()
    COMPILING = auto()
    INFERRING = auto()
    POST_PROCESSING = auto()


_CALLS = {
    Step.READING: r"read_(network|model)|ReadNetwork|IENetwork|readNet|[Ee]rror reading network",
    Step.COMPILING: r"load_network|compile_model|LoadNetwork|IEPlugin\.load|plugin\.load|initPlugin|query_(network"
    r"|model)"
    r"|Failed to initialize Inference Engine backend|Loading (the )?(model|network) to|plugin\.cpp|graph_transformer",
    Step.INFERRING: r"\binfer\b|_fill_inputs|set_(input_)?tensor|set_blob|start_async|infer_new_request"
    r"|infer_request\.cpp",
}
_RESULTS = (
    r"(?i)\b(out(put)?s?|res(ults?)?|raw|pred\w*|det\w*|boxes|blob|obj|proposal)\w*(\[|\.(reshape|shape|buffer|trans))"
)


def step_of(case: Case, hit: Hit) -> Step | None:
    """Python's own errors within a call are the caller's mistake, not the runtime's refusal."""
    run, failure = case.run, hit.failure
    if run is None or failure is None or run.tool is not Tool.RUNTIME:
        return None
    frames = " ".join(f"{frame.function} {frame.source}" for frame in failure.frames[-3:])
    before = [line.text for line in run.lines if line.number < failure.lines[0].number][-2:]
    last = failure.last_frame
    if failure.type not in _NATIVE and last and last.package in (None, "openvino") and re.search(_RESULTS, last.source):
        return Step.POST_PROCESSING
    for text in (frames, failure.message, "" if failure.frames else " ".join(before)):
        for step, pattern in _CALLS.items():
            if re.search(pattern, text):
                return step if failure.type in _NATIVE or step is Step.INFERRING else None
    return None


def says(hit: Hit, pattern: str) -> bool:
    return bool(hit.failure and re.search(pattern, hit.failure.message))
