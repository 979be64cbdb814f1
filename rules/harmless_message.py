from collections.abc import Iterator

from zoodoctor.engine.case import Case
from zoodoctor.engine.hypothesis import Claim, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.logs.run import Run
from zoodoctor.logs.runs import Outcome

_HARMLESS = {
    "TensorFlow only says that it finds no GPU libraries, and uses the CPU": (
        "Could not load dynamic library",
        "Could not find cuda drivers",
        "failed call to cuInit",
        "Could not find TensorRT",
    ),
    "TensorFlow registers its CUDA plug-ins twice at start-up": ("Unable to register cu...factory",),
    "OpenVINO tries each of its readers on the file, and those that do not fit complain": (
        "Error parsing text-format tensorflow.GraphDef",
        "contains invalid UTF-8 data when parsing",
    ),
    "The checkpoint also holds the optimizer or old heads, which this model does not need": (
        "Unresolved object in checkpoint",
        "Value in checkpoint could not be found in the restored object",
    ),
    "Python reports a failed clean-up while it shuts down": ("Exception ignored in",),
    "TensorFlow runs that function as it is": ("AutoGraph could not transform",),
    "pip installed what was asked for, and warns of other packages' pins": (
        "pip's dependency resolver does not currently take into account",
    ),
    "Model Optimizer goes on without the runtime": (
        "Could not find the Inference Engine Python API",
        "Failed to import Inference Engine",
    ),
}


class HarmlessMessage(Rule):
    """A run that went well printed a line that looks like a failure.

    This is only ever a note, so that nobody hunts a fault that is not there.
    """

    id = "harmless-message"
    stage = Stage.UNKNOWN

    def in_log(self, case: Case, run: Run) -> Iterator[Claim]:
        if run.outcome in (Outcome.SUCCEEDED, Outcome.UNDER_WAY):
            for why, phrases in _HARMLESS.items():
                if hit := run.find(*phrases, anywhere=True):
                    note = self.note(
                        f"Line {hit.line.number} is harmless: {why}",
                        [run.quote(hit.line)],
                        "Nothing needs doing.",
                        dedup_key=why,
                    )
                    yield Claim(note, Origin.SOLE)
