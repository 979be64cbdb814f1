import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from zoodoctor.base import paths
from zoodoctor.base.evidence import Evidence
from zoodoctor.base.prose import clip_text
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative, Result, Tested
from zoodoctor.engine.hypothesis import Claim, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.logs.failures import extract_gist
from zoodoctor.logs.library_names import History, look_up
from zoodoctor.logs.missing import Lack
from zoodoctor.logs.run import Run
from zoodoctor.logs.symptom import Phase, Speaker, Symptom

_ALWAYS_OWN = ("NameError", "UnboundLocalError", "ZeroDivisionError", "SyntaxError", "IndentationError", "TabError")
_OFTEN_OWN = (
    "TypeError",
    "IndexError",
    "KeyError",
    "AttributeError",
    "ValueError",
    "RecursionError",
    "OverflowError",
    "AxisError",
    "UFuncTypeError",
)
_OF_A_LIBRARY = (
    *_OFTEN_OWN,
    "InvalidArgumentError",
    "OperatorNotAllowedInGraphError",
    "NotImplementedError",
    "LinAlgError",
)
_GENERAL_LIBRARIES = {None, "python", "numpy", "pandas", "PIL", "matplotlib", "sklearn", "scipy", "skimage"}
_MISUSES = {
    r"Cannot convert a symbolic (tf\.)?Tensor|'SymbolicTensor' object has no attribute 'numpy'": (
        "Inside a tf.function or a dataset's map, a tensor has no values yet. Use TensorFlow's own operations there."
    ),
    r"a symbolic `?tf\.Tensor`? (as a Python `?bool`?|is not allowed)": (
        "Inside a tf.function, use tf.cond, tf.where or tf.map_fn in place of Python's own control flow on a tensor."
    ),
    r"A KerasTensor (cannot be used|is symbolic)": "Wrap that call in a Keras layer, or use keras.ops.",
    r"Could not interpret (\w+ )+identifier|Could not interpret optimizer": "Correct that name.",
    r"must (call `?compile|compile your model)": "Call model.compile first.",
    r"Arguments `target` and `output` must have|Shapes \(None.*are incompatible|labels and logits|logits and labels"
    r"|`logits` and `labels` must|Received a label value of": "Make the labels fit the loss and the last layer.",
    r"\(-5:Bad argument\)": "Check the types that this line passes. OpenCV wants whole numbers for a point.",
    r"Infer Request is busy": "Wait for the request before you use it again, or use an AsyncInferQueue.",
    r"Data cardinality is ambiguous": "Give as many labels as inputs.",
    r"cannot compute \w+ as input #\d.* was expected to be a|that does not match type \w+ of argument": "Cast one of "
    "the two with tf.cast.",
    r"only supports singleton tf.Variables|variables on non-first call": "Create the variable outside the tf.function.",
    r"Unable to allocate [\d.]+ [TPE]iB for an array": "No machine has that much. Two arrays were probably broadcast "
    "against each other by accident; print their shapes.",
}
_VERSIONS = Alternative(
    "dependency-version-mismatch", "see whether the code was written for another version; `zoodoctor env` lists yours"
)


class OwnCodeError(Rule):
    """An ordinary mistake in your own code, which no installation will cure.

    A misspelt name or keyword, a wrong index, or a library called with values that it cannot take. The report gives
    the file and the line. A name that some release of the library had is not counted as a mistake.
    """

    id = "own-code-error"
    rivals_every_claim = True
    stage = Stage.UNKNOWN

    def in_log(self, case: Case, run: Run) -> Iterator[Claim]:
        if run.failed:
            for symptom in run.list_symptoms():
                if symptom.own_frame:
                    judges = (self._judge_shadowing, self._judge_name, self._judge_error, self._judge_other_library)
                    yield from islice(filter(None, (judge(run, symptom) for judge in judges)), 1)

    def _judge_shadowing(self, run: Run, symptom: Symptom) -> Claim | None:
        """A file of the user's that has a library's name is imported in its place."""
        found = re.search(r"partially initialized module '(\w+)'", symptom.failure.message)
        own_files = {paths.get_base_name(frame.path) for frame in symptom.failure.frames if frame.package is None}
        if not found or f"{found[1]}.py" not in own_files:
            return None
        title = f"your file {found[1]}.py is imported while it is still running"
        fix = "If it has the name of a library, rename it. Otherwise break the circle of imports."
        return self._build(run, symptom, title, fix, Origin.SOLE, "that module is a file of yours")

    def _judge_other_library(self, run: Run, symptom: Symptom) -> Claim | None:
        """A general library rejects the values that the user's line gave it."""
        failure = symptom.failure
        is_bad_call = "incompatible function arguments" in failure.message
        is_bad_value = failure.type in _OFTEN_OWN and failure.packages <= _GENERAL_LIBRARIES and not symptom.missing
        if not (is_bad_call or is_bad_value) or failure.packages == {None} or symptom.phase is Phase.IMPORTING:
            return None
        said = clip_text(extract_gist(failure.cause_line), 200)
        return self._build(run, symptom, said, "Check the values that this line passes.", Origin.SEVERAL)

    def _judge_name(self, run: Run, symptom: Symptom) -> Claim | None:
        missing = symptom.missing
        is_passed_on = (
            missing
            and missing.lack is Lack.KEYWORD
            and symptom.phase is not Phase.LOADING
            and f"{missing.name}=" in _get_source(symptom)
        )
        if missing is None or not (is_passed_on or symptom.failure.caller is None):
            return None
        history, meant = look_up(missing)
        if history is History.MISSPELT:
            test = f"{meant} exists, and {missing.name} is in no release that zoodoctor knows"
            title = f"{missing.name} looks like a typing error for {meant}"
            return self._build(run, symptom, title, f"Write {meant}.", Origin.USUAL, test)
        if history is History.INVENTED:
            test = f"{missing.name} is in no release that zoodoctor knows"
            fix = "Look the name up in the library's documentation."
            return self._build(
                run, symptom, f"{missing.owner or missing.module} has no {missing.name}", fix, Origin.USUAL, test
            )
        return None

    def _judge_error(self, run: Run, symptom: Symptom) -> Claim | None:
        failure, missing = symptom.failure, symptom.missing
        said = clip_text(extract_gist(failure.cause_line), 200)
        kind = (failure.types or [""])[-1]
        frame = symptom.own_frame
        is_called_directly = failure.packages <= {None, "tensorflow", "keras", "tf_keras", "numpy", "python"}
        if not is_called_directly or symptom.phase in (Phase.LOADING, Phase.CONVERTING, Phase.IMPORTING):
            return None
        for pattern, fix in _MISUSES.items():
            is_numpys_fault = (
                "to a numpy array" in said
                and failure.last_frame is not frame
                and not re.search(r"\b(np|numpy)\.", _get_source(symptom))
            )
            if re.search(pattern, failure.message) and not is_numpys_fault:
                return self._build(run, symptom, said, fix, Origin.USUAL, "your code made that call")
        if (
            missing
            and missing.lack is not Lack.KEYWORD
            and missing.module.partition(".")[0] not in ("", "numpy")
            and kind != "NameError"
        ):
            return self._build(run, symptom, said, "Check that name.", Origin.ANY)
        if symptom.speaker is Speaker.OWN_CODE and not _get_source(symptom).startswith(("raise ", "assert ")):
            if kind in _ALWAYS_OWN + _OFTEN_OWN:
                return self._build(
                    run, symptom, said, "Correct that line.", Origin.SOLE if kind in _ALWAYS_OWN else Origin.USUAL
                )
        elif symptom.speaker in (Speaker.NUMPY, Speaker.KERAS, Speaker.TENSORFLOW) and kind in _OF_A_LIBRARY:
            origin = Origin.USUAL if symptom.speaker is Speaker.NUMPY else Origin.SEVERAL
            claim = self._build(run, symptom, said, "Check the values that this line passes.", origin)
            return (
                claim
                if origin is Origin.USUAL
                else replace(claim, finding=replace(claim.finding, alternatives=(_VERSIONS,)))
            )
        return None

    def _build(self, run: Run, symptom: Symptom, what: str, fix: str, origin: Origin, test: str | None = None) -> Claim:
        """Without a test of its own, the claim gives way to any rule that knows the message."""
        frame = symptom.own_frame
        assert frame is not None
        place = paths.get_base_name(frame.path) + (f", line {frame.line}" if frame.line else "")
        evidence = [run.quote(symptom.failure.cause_line)]
        evidence += [Evidence(frame.path, frame.line, frame.source)] if frame.source else []
        tests = (Tested(test, Result.HOLDS),) if test else ()
        finding = self.error(
            f"A mistake in {place}: {what}", evidence, fix, tests=tests, dedup_key=symptom.failure.type
        )
        return Claim(finding, origin, is_general=test is None)


def _get_source(symptom: Symptom) -> str:
    return symptom.own_frame.source if symptom.own_frame else ""
