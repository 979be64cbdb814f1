from collections.abc import Iterator

from zoodoctor.engine.case import Case
from zoodoctor.engine.hypothesis import Claim, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.logs.run import Run
from zoodoctor.logs.runs import Outcome

_HARMLESS = (
    (("Could not load dynamic library", "Could not find cuda drivers", "failed call to cuInit", "Could not find "
                                                                                                "TensorRT"),
     "TensorFlow only says that it finds no GPU libraries, and uses the CPU"),
    (("Unable to register cu...factory",), "TensorFlow registers its CUDA plug-ins twice at start-up"),
    (("Error parsing text-format tensorflow.GraphDef", "contains invalid UTF-8 data when parsing"),
     "OpenVINO tries each of its readers on the file, and those that do not fit complain"),
    (("Unresolved object in checkpoint", "Value in checkpoint could not be found in the restored object"),
     "The checkpoint also holds the optimizer or old heads, which this model does not need"),
    (("Exception ignored in",), "Python reports a failed clean-up while it shuts down"),
    (("AutoGraph could not transform",), "TensorFlow runs that function as it is"),
    (("pip's dependency resolver does not currently take into account",), "pip installed what was asked for, and "
                                                                          "warns of other packages' pins"),
    (("Could not find the Inference Engine Python API", "Failed to import Inference Engine"), "Model Optimizer goes "
                                                                                              "on without the runtime"),
)  # fmt: skip


class HarmlessMessage(Rule):
    """A run that went well printed a line that looks like a failure.

    This is only ever a note, so that nobody hunts a fault that is not there.
    """

    id = "harmless-message"
    stage = Stage.UNKNOWN

    def in_log(self, case: Case, run: Run) -> Iterator[Claim]:
        if run.outcome in (Outcome.SUCCEEDED, Outcome.UNDER_WAY):
            for phrases, why in _HARMLESS:
                if hit := run.find(*phrases, anywhere=True):
                    note = self.note(
                        f"Line {hit.line.number} is harmless: {why}",
                        [run.quote(hit.line)],
                        "Nothing needs doing.",
                        dedup_key=why,
                    )
                    yield Claim(note, Origin.SOLE)
