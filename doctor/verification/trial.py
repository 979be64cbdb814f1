"""The course of `verify`: convert, compare, and on disagreement try the usual causes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import VerifyOptions
from zoodoctor.base.prose import listed
from zoodoctor.converters.conversion import Conversion
from zoodoctor.converters.mo.flags import shipped_path
from zoodoctor.logs.log import read_log
from zoodoctor.models.side_effects import side_effects
from zoodoctor.readers.files import open_regular
from zoodoctor.readers.replacement import Entry
from zoodoctor.repairs.actions import NewFile
from zoodoctor.repairs.freezing import NotFrozen, freeze, wanted_freezing
from zoodoctor.training.checkpoints import Checkpoint
from zoodoctor.workers.launcher import ChildFailed, Children

from .bench import Bench, ConversionFailed
from .comparison import DETECTION_TOLERANCES, VALUE_TOLERANCES, Comparison
from .picture import as_data_uri
from .result import Trial, Verification
from .toolchain import Toolchain

_FULL_PRECISION = "--compress_to_fp16=False"
_ROUNDING_SHARE = 0.7
"""FP16 may reorder near-equal boxes in the suppression. If FP32 agrees, this share of matches is enough."""
_NORMALISE = (
    "Leave --mean_values and --scale_values out for a model that normalises by itself, or feed the IR such pixels."
)
_INPUT_CAUSES = {
    "reversed": (
        "the channel order reversed",
        "The IR takes BGR and the original RGB. That is right if your frames come from OpenCV; if not, convert "
        "without --reverse_input_channels.",
    ),
    "unit": ("the normalisation pixel / 255 applied first", _NORMALISE),
    "centred": ("the normalisation pixel / 127.5 - 1 applied first", _NORMALISE),
    "unscaled": ("the IR's own normalisation by 255 undone", _NORMALISE),
    "uncentred": ("the IR's own normalisation by 127.5 undone", _NORMALISE),
}


def try_out(
    conversion: Conversion | None,
    checkpoint: Checkpoint | None,
    outputs: Sequence[str],
    tools: Toolchain,
    verifying: VerifyOptions,
    children: Children,
) -> Trial:
    untried = Verification(tools.converter, False, None, "Nothing was converted.")
    plan = conversion.plan if conversion else None
    if conversion is None or plan is None or plan.model.served is None or plan.model.is_for_tflite:
        return Trial(untried)
    if any(node.dtype == "string" for node in plan.model.served.graph.placeholders):
        return Trial(untried)
    if operations := side_effects(plan.model):
        raise Refusal(
            f"{plan.model.file.shown} has {listed(operations)}, which could reach outside the model. It is not run."
        )
    ir = None
    try:
        freezing = wanted_freezing(plan.model, checkpoint, outputs) if plan.model.is_unfrozen else None
        frozen = freeze(freezing, children, tools.tensorflow_python) if freezing else None
        bench = Bench(conversion, frozen, tools, verifying, children)
        if verifying.ir:
            open_regular(Path(verifying.ir), verifying.ir).close()
        ir = Path(os.path.abspath(verifying.ir)) if verifying.ir else bench.convert(_replacements(bench))
        return Trial(_judged(bench, ir), () if verifying.ir else _files_of(ir))
    except NotFrozen as reason:
        return Trial(replace(untried, summary=f"Nothing was converted, because the graph cannot be frozen: {reason}."))
    except ConversionFailed as failure:
        log = read_log(str(failure.log), "the converter's output") if failure.log.stat().st_size else None
        is_explained = log is not None and (log.runs[0].failed or not failure.status)
        remedy = "Run the converter by hand, to see what it says."
        return Trial(
            replace(
                untried,
                summary=f"{failure}." if failure.status else "The converter skipped a replacement.",
                child_error=None if is_explained else "",
                remedy=remedy,
            ),
            log=log,
        )
    except ChildFailed as failure:
        remedy = (
            "Raise --timeout."
            if "did not end" in str(failure)
            else "If memory is short, free some. Otherwise try another release, or the other --converter."
        )
        return Trial(
            replace(
                untried, converted=ir is not None, summary=str(failure), child_error=failure.last_words, remedy=remedy
            )
        )


def _files_of(ir: Path) -> tuple[NewFile, ...]:
    return NewFile("ir", "model.xml", ir), NewFile("", "model.bin", ir.with_suffix(".bin"))


def _replacements(bench: Bench) -> Path | list[Entry] | None:
    """The user's JSON, else the one that the printed command names."""
    plan, tools, conversion = bench.plan, bench.tools, bench.conversion
    if tools.converter != "mo":
        return None
    if given := plan.given:
        return given.file.path if given.file else Path(shipped_path(given.name, tools.release, None) or given.name)
    if conversion.shipped_json and not conversion.setting.writes_repairs:
        return Path(conversion.shipped_json)
    return plan.cure.json if plan.cure else None


def _judged(bench: Bench, ir: Path) -> Verification:
    result = bench.compare(ir, "same")["same"]
    shows_picture = bench.detects and (bench.verifying.image is None or bench.verifying.embed_image)
    verification = Verification(
        bench.tools.converter,
        True,
        result.agrees,
        result.summary + ".",
        DETECTION_TOLERANCES if bench.detects else VALUE_TOLERANCES,
        result.compared,
        result.matched,
        original=result.original,
        converted_detections=result.converted,
        picture=as_data_uri(bench.picture) if shows_picture else None,
        picture_size=bench.picture.size,
        ir_was_given=bool(bench.verifying.ir),
    )
    if result.agrees:
        return verification
    if not result.compared and not result.has_strays:
        summary = "TensorFlow detected nothing in the picture, so the comparison proves nothing"
        return replace(
            verification,
            agree=None,
            summary=summary,
            remedy="Give a picture in which the model finds something, with --image.",
        )
    return _with_cause(verification, bench, ir, result)


def _with_cause(verification: Verification, bench: Bench, ir: Path, result: Comparison) -> Verification:
    for variation, other in bench.compare(ir, *_INPUT_CAUSES).items():
        if _is_restored(other, result):
            return replace(verification, restored_by=_INPUT_CAUSES[variation][0], remedy=_INPUT_CAUSES[variation][1])
    plan = bench.plan
    if not bench.verifying.ir:
        is_regenerated = not (plan.given and plan.cure and plan.cure.json != plan.usable_entries)
        if is_regenerated and _agrees(bench, _replacements(bench)):
            if bench.detects and result.matched >= _ROUNDING_SHARE * result.compared and not result.has_strays:
                return replace(verification, agree=True, summary=f"{result.summary} in FP16, and all of them in FP32.")
            return replace(
                verification,
                restored_by="FP32 weights in place of FP16",
                remedy=f"Some weights overflow FP16 or lose too much in it. Convert with {_FULL_PRECISION}.",
            )
        if not is_regenerated and plan.cure and _agrees(bench, plan.cure.json):
            roles = listed(f"{new} for {old}" for old, new in plan.cure.successors.items())
            cause = "the regenerated JSON" + (f", which has {roles} in that role" if roles else "")
            return replace(verification, restored_by=cause, remedy="Convert with the regenerated JSON.")
    remedy = (
        "Neither channel order, normalisation nor precision explains it. Try the other --converter, "
        "and attach the page that --html writes to a ticket."
    )
    return replace(verification, remedy=remedy)


def _is_restored(other: Comparison, result: Comparison) -> bool:
    nearly = other.matched >= _ROUNDING_SHARE * other.compared > result.matched and not other.has_strays
    return other.agrees or nearly


def _agrees(bench: Bench, replacements: Path | list[Entry] | None) -> bool:
    try:
        return bench.compare(bench.convert(replacements, _FULL_PRECISION), "same")["same"].agrees
    except ConversionFailed:
        return False
