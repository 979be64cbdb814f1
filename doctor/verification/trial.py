"""The course of `verify`: convert and compare, and where that fails, look for a cure."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import VerifyOptions
from zoodoctor.converters.conversion import Conversion
from zoodoctor.logs.reading import read_log
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.readers.files import open_regular
from zoodoctor.repairs.actions import NewFile
from zoodoctor.repairs.freezing import NotFrozen
from zoodoctor.workers.launcher import ChildFailed, Children
from zoodoctor.workspace.workspace import Workspace

from .bench import Bench, ConversionFailed, InputRejected
from .cures import find_cure
from .explanation import judged, replacements_for
from .original import NotRunnable, Preparation, run_recipe
from .result import Cure, Trial, Verification
from .toolchain import Toolchain


def try_out(
    conversion: Conversion | None,
    workspace: Workspace | None,
    outputs: Sequence[str],
    tools: Toolchain,
    verifying: VerifyOptions,
    children: Children,
) -> Trial:
    untried = Verification(tools.converter, False, None, "Nothing was converted.")
    if conversion is None or workspace is None:
        return Trial(untried)
    try:
        original = Preparation(conversion, workspace, tools, children).original(verifying.signature, outputs)
    except NotFrozen as reason:
        return Trial(replace(untried, summary=f"Nothing was converted, because the graph cannot be frozen: {reason}."))
    except NotRunnable as reason:
        return Trial(replace(untried, summary=f"Nothing was converted, because {reason}."))
    except ChildFailed as failure:
        return Trial(_broken_off(untried, failure))
    bench = Bench(conversion, original, tools, verifying, children)
    takes_strings = any(port.dtype == "string" for port in original.model.inputs)
    if takes_strings and (bench.detects or tools.converter == "mo"):
        return Trial(untried)
    if tools.converter == "mo" and not isinstance(original.model, GraphModel):
        raise Refusal("verify converts a TensorFlow Lite model with ovc. Leave out --converter mo.")
    if verifying.detection_output and not (bench.detects and tools.has_both):
        raise Refusal(
            "--detection-output needs a model with detection_boxes, detection_scores and detection_classes, and a "
            "converter's Python that has TensorFlow."
        )
    trial = _plain(bench, untried)
    trial = _with_cure(trial, bench) if _wants_cure(trial.verification, bench) else trial
    is_to_shrink = workspace.options.reproducer and trial.log and tools.converter == "ovc" and tools.has_both
    return replace(trial, failing_graph=_frozen(bench)) if is_to_shrink else trial


def _frozen(bench: Bench) -> tuple[Path, str] | None:
    if (recipe := bench.original.frozen) is None:
        return None
    saving = recipe.then("Path(scratch, 'frozen.pb').write_bytes(graph.SerializeToString())", "return")
    try:
        return run_recipe(saving, bench.tools.python, bench.children, "Freezing") / "frozen.pb", bench.tools.python
    except ChildFailed:
        return None


def _plain(bench: Bench, untried: Verification) -> Trial:
    given, ir = bench.verifying.ir, None
    try:
        if given:
            open_regular(Path(given), given).close()
        ir = Path(os.path.abspath(given)) if given else bench.convert(replacements_for(bench))
        if not bench.original.is_plain and not given:
            summary = "The IR is empty, or is not that of the one signature."
            return Trial(
                replace(untried, converted=True, agree=False, summary=summary, remedy="Give it that signature alone.")
            )
        return Trial(judged(bench, ir), () if given else _files_of(ir))
    except ConversionFailed as failure:
        log = read_log(str(failure.log), "the converter's output") if failure.log.stat().st_size else None
        is_explained = log is not None and (log.runs[0].failed or not failure.status)
        summary = f"{failure}." if failure.status else "The converter skipped a replacement."
        remedy = "Run the converter by hand, to see what it says."
        return Trial(
            replace(untried, summary=summary, child_error=None if is_explained else "", remedy=remedy), log=log
        )
    except InputRejected as rejection:
        summary = "TensorFlow takes none of the inputs that zoodoctor made up, so nothing was compared"
        remedy = "The fault may be zoodoctor's, not the model's. Export it with fixed input shapes."
        return Trial(replace(untried, converted=True, summary=summary, remedy=remedy, rejection=str(rejection)))
    except ChildFailed as failure:
        return Trial(_broken_off(replace(untried, converted=ir is not None), failure))


def _broken_off(verification: Verification, failure: ChildFailed) -> Verification:
    remedy = "Try another release, or the other --converter."
    if "did not end" in str(failure):
        remedy = "Raise --timeout."
    elif "SIGKILL" in str(failure) or "Memory" in failure.last_words:
        remedy = f"If memory is short, free some. {remedy}"
    return replace(verification, summary=str(failure), child_error=failure.last_words, remedy=remedy)


def _wants_cure(plain: Verification, bench: Bench) -> bool:
    verifying = bench.verifying
    if verifying.detection_output:
        return True
    # Other arguments of the user's cannot be carried into the script.
    has_own_arguments = any(
        "compress_to_fp16" not in word and word.startswith("-") for word in verifying.converter_args
    )
    if bench.tools.converter != "ovc" or verifying.ir or has_own_arguments or not bench.tools.has_both:
        return False
    if plain.agree:
        return bool(bench.original.recipe.steps)
    is_late = "did not end" in plain.summary
    return not is_late and (not plain.converted or bool(plain.restored_by) or not bench.original.is_plain)


def _with_cure(trial: Trial, bench: Bench) -> Trial:
    plain = trial.verification
    cured = find_cure(bench, plain_disagrees=plain.agree is False and bench.original.is_plain)
    if cured is None:
        if not bench.verifying.detection_output:
            return trial
        summary = "No IR with one [1,1,N,7] output could be shown to agree with TensorFlow"
        remedy = "Give a picture in which the model finds something, with --image."
        return Trial(
            replace(plain, summary=summary, child_error="", remedy=remedy, cure=Cure((), False)), log=trial.log
        )
    cure = Cure(cured.recipe.steps, True, cured.recipe.changes, cured.comparison.summary)
    if bench.verifying.signature:  # the conversion that was asked for is this one
        plain, trial = (
            replace(plain, converted=True, agree=True, summary=f"{cure.summary}.", child_error=None),
            replace(trial, log=None),
        )
    return Trial(replace(plain, cure=cure), _files_of(cured.ir), trial.log, script=cured.recipe.text)


def _files_of(ir: Path) -> tuple[NewFile, ...]:
    return NewFile("ir", "model.xml", ir), NewFile("", "model.bin", ir.with_suffix(".bin"))
