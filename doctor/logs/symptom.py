"""What a failure shows, parsed and without blame: who printed it, in which phase, and from which line of the user's."""

import re
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from zoodoctor.base.prose import clip_text

from .dialect import Tool
from .failures import Failure, extract_gist
from .frames import Frame
from .library_names import History, look_up
from .missing import Missing, find_receiver, read_missing_name
from .providers import find_provider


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
_CONVERTING = r"convert_model\(|lite[\\/]python[\\/]convert|tf2onnx|coremltools|tensorflowjs"
_RESULT_AS_ARGUMENT = r"\w\((\w+\.)?(infer|compiled\w*|model|net\w*)\(.*\)\["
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
    def said(self) -> str:
        """The decisive line without the exception's type, short enough for a title."""
        return clip_text(re.sub(r"^.{0,40}?[eE]rror: ", "", extract_gist(self.failure.cause_line)), 160)

    @property
    def provider(self) -> str | None:
        """The installed library that lacks the missing name."""
        return self.missing and find_provider(self.missing, self.failure.caller, self.failure.message)

    @property
    def called_module(self) -> str:
        """The library that the failing line calls by its usual alias."""
        frame = self.failure.last_frame
        return find_receiver(frame.source, r"\w+") if frame else ""

    @property
    def asks_for_unknown_name(self) -> bool:
        """Whether the user's own code asks a library for a name that no release had."""
        if self.missing is None or self.failure.caller or self.missing.is_private:
            return False
        return look_up(self.missing).history in (History.MISSPELT, History.INVENTED)

    @property
    def asks_for_former_name(self) -> bool:
        """Whether the user's own code asks a library for a name that another release has."""
        if self.missing is None:
            return False
        is_passed_on = f"{self.missing.name}=" in self.own_source
        return (self.failure.caller is None or is_passed_on) and look_up(self.missing).history is History.EXISTED

    @property
    def own_frame(self) -> Frame | None:
        """The last line of the user's own code that was running."""
        return next((frame for frame in reversed(self.failure.frames) if frame.path and frame.package is None), None)

    @property
    def own_source(self) -> str:
        return self.own_frame.source if self.own_frame else ""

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
        failure = self.failure
        calls = " ".join(f"{frame.path} {frame.function} {frame.source}" for frame in failure.frames)
        if "nncf" in failure.packages or re.search(r"\bnncf\.\w+\(|tools[\\/]pot", calls):
            return Phase.IMPORTING if self._is_importing else Phase.QUANTISING
        if self._is_importing:
            return Phase.IMPORTING
        if "converter" in failure.packages or re.search(_CONVERTING, calls):
            return Phase.CONVERTING
        if self.tool in (Tool.MODEL_OPTIMIZER, Tool.OVC) and not _find_runtime_call(calls):
            return Phase.CONVERTING
        is_saving = re.search(r"\bsave\w*\(", self.own_source)  # Keras saves and loads in the same modules
        if re.search(_LOADING, calls) and failure.packages != {None} and not is_saving:
            return Phase.LOADING
        if self.tool in (Tool.RUNTIME, Tool.MODEL_OPTIMIZER, Tool.OVC):
            return self._find_runtime_phase(calls)
        return Phase.ELSEWHERE if any(frame.path for frame in failure.frames) else None

    @property
    def _is_importing(self) -> bool:
        if self.failure.type in ("ImportError", "ModuleNotFoundError"):
            return True
        # An installed package's own top level runs only while it is imported.
        imports = (frame for frame in self.failure.frames[:-1] if re.match(r"(from \S+ )?import \S", frame.source))
        return any(imports) and self.failure.caller is not None

    def _find_runtime_phase(self, calls: str) -> Phase | None:
        failure, last = self.failure, self.failure.last_frame
        is_native = failure.type in _NATIVE_TYPES
        if last and not is_native:
            # A result may be handed straight on to a function of the user's, which then fails.
            is_handed_on = last.package is None and re.search(_RESULT_AS_ARGUMENT, calls)
            if is_handed_on or (last.package in (None, "openvino") and re.search(_RESULTS, last.source)):
                return Phase.POST_PROCESSING
        nearest = " ".join(f"{frame.function} {frame.source}" for frame in failure.frames[-3:])
        for text in (nearest, failure.message, "" if failure.frames else self.lead_in):
            if phase := _find_runtime_call(text):
                # Python's own errors within such a call are the caller's mistake, and not the runtime's refusal.
                return phase if is_native or phase is Phase.INFERRING else Phase.ELSEWHERE
        return None


def _find_runtime_call(text: str) -> Phase | None:
    return next((phase for phase, pattern in _RUNTIME_CALLS.items() if re.search(pattern, text)), None)
