"""What a failure shows, parsed and without blame: who printed it, in which phase, and from which line of the user's."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from .dialect import Tool
from .failures import Failure
from .frames import Frame
from .missing import Missing, read_missing_name


class Speaker(Enum):
    OWN_CODE = "your own code"
    TENSORFLOW = "TensorFlow"
    KERAS = "Keras"
    NUMPY = "NumPy"
    OPENCV = "OpenCV"
    OPENVINO = "OpenVINO"
    NNCF = "NNCF"
    OTHER = "another package"


class Phase(Enum):
    IMPORTING = "importing a module"
    LOADING = "loading a Keras or TensorFlow model"
    CONVERTING = "converting"
    QUANTISING = "quantising"
    READING = "reading the IR"
    COMPILING = "compiling for a device"
    INFERRING = "inference"
    POST_PROCESSING = "taking the results apart"
    ELSEWHERE = "another step"


_SPEAKERS = {
    "tensorflow": Speaker.TENSORFLOW,
    "keras": Speaker.KERAS,
    "tf_keras": Speaker.KERAS,
    "numpy": Speaker.NUMPY,
    "openvino": Speaker.OPENVINO,
    "converter": Speaker.OPENVINO,
    "nncf": Speaker.NNCF,
}
_NATIVE_TYPES = ("", "RuntimeError", "Exception", "error", "GeneralFailure")
_RUNTIME_CALLS = {
    Phase.READING: r"read_(network|model)|ReadNetwork|IENetwork|readNet|[Ee]rror reading network",
    Phase.COMPILING: r"load_network|compile_model|LoadNetwork|IEPlugin\.load|plugin\.load|initPlugin"
    r"|query_(network|model)|Failed to initialize Inference Engine backend|Loading (the )?(model|network) to"
    r"|plugin\.cpp|graph_transformer",
    Phase.INFERRING: r"\binfer\b|_fill_inputs|set_(input_)?tensor|set_blob|start_async"
    r"|infer_new_request|infer_request\.cpp",
}
_LOADING = r"load_model|from_config|deserialize|model_from_json|saved_model\.load|saving_lib|hdf5_format|load_weights"
_RESULTS = (
    r"(?i)\b(out(put)?s?|res(ults?)?|raw|pred\w*|det\w*|boxes|blob|obj|proposal)\w*(\[|\.(reshape|shape|buffer|trans))"
)


@dataclass(frozen=True, eq=False)
class Symptom:
    failure: Failure
    tool: Tool
    lead_in: str = ""
    """The lines just before it. Without a traceback, they show the phase."""

    @cached_property
    def missing(self) -> Missing | None:
        return read_missing_name(self.failure)

    @property
    def own_frame(self) -> Frame | None:
        """The last line of the user's own code that was running."""
        return next((frame for frame in reversed(self.failure.frames) if frame.path and frame.package is None), None)

    @cached_property
    def speaker(self) -> Speaker | None:
        """Who printed the message. Native code leaves no frame, so it is known by its words."""
        message, last = self.failure.message, self.failure.last_frame
        if re.search(r"Exception from src|Check '.*' failed at|InfEngine|Inference Engine backend", message):
            return Speaker.OPENVINO
        if re.search(r"OpenCV(\([\w.-]+\)| Error)|cv2\.error|cv::Exception", message):
            return Speaker.OPENCV
        if last is None or not last.path:
            return None
        return Speaker.OWN_CODE if last.package is None else _SPEAKERS.get(last.package, Speaker.OTHER)

    @cached_property
    def phase(self) -> Phase | None:
        failure, last = self.failure, self.failure.last_frame
        calls = " ".join(f"{frame.path} {frame.function} {frame.source}" for frame in failure.frames)
        if "nncf" in failure.packages or re.search(r"\bnncf\.\w+\(|tools[\\/]pot", calls):
            return Phase.QUANTISING
        if failure.type in ("ImportError", "ModuleNotFoundError"):
            return Phase.IMPORTING
        is_converter = "converter" in failure.packages or "convert_model(" in calls
        if is_converter or (self.tool in (Tool.MODEL_OPTIMIZER, Tool.OVC) and not self._find_runtime_call(calls)):
            return Phase.CONVERTING
        if re.search(_LOADING, calls) and self.speaker is not Speaker.OWN_CODE:
            return Phase.LOADING
        if self.tool not in (Tool.RUNTIME, Tool.MODEL_OPTIMIZER, Tool.OVC):
            return Phase.ELSEWHERE if any(frame.path for frame in failure.frames) else None
        is_native = failure.type in _NATIVE_TYPES
        # A result may be handed straight on to a function of the user's, which then fails.
        is_handed_on = (
            last and last.package is None and re.search(r"\w\((\w+\.)?(infer|compiled\w*|model|net\w*)\(.*\)\[", calls)
        )
        if (
            not is_native
            and last
            and last.package in (None, "openvino")
            and (is_handed_on or re.search(_RESULTS, last.source))
        ):
            return Phase.POST_PROCESSING
        nearest = " ".join(f"{frame.function} {frame.source}" for frame in failure.frames[-3:])
        for text in (nearest, failure.message, "" if failure.frames else self.lead_in):
            if phase := self._find_runtime_call(text):
                # Python's own errors within such a call are the caller's mistake, and not the runtime's refusal.
                return phase if is_native or phase is Phase.INFERRING else Phase.ELSEWHERE
        return None

    @staticmethod
    def _find_runtime_call(text: str) -> Phase | None:
        return next((phase for phase, pattern in _RUNTIME_CALLS.items() if re.search(pattern, text)), None)
