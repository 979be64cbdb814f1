"""Compares an IR with the original, and on disagreement looks for the place and the usual causes."""

from dataclasses import replace
from pathlib import Path

from zoodoctor.base import progress
from zoodoctor.base.prose import listed
from zoodoctor.converters.mo.flags import shipped_path
from zoodoctor.readers.files import Kind
from zoodoctor.readers.replacement import Entry
from zoodoctor.workers.launcher import ChildFailed

from .bench import Bench, ConversionFailed
from .comparison import DETECTION_TOLERANCES, VALUE_TOLERANCES, Comparison
from .divergence import first_divergence
from .original import written_recipe
from .picture import as_data_uri
from .result import Verification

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


def replacements_for(bench: Bench) -> Path | list[Entry] | None:
    """The user's JSON, else the one that the printed command names."""
    plan, tools, conversion = bench.conversion.plan, bench.tools, bench.conversion
    if tools.converter != "mo" or plan is None:
        return None
    if given := plan.given:
        return given.file.path if given.file else Path(shipped_path(given.name, tools.release, None) or given.name)
    if conversion.shipped_json and not conversion.setting.writes_repairs:
        return Path(conversion.shipped_json)
    return plan.cure.json if plan.cure else None


def judged(bench: Bench, ir: Path) -> Verification:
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
    if result.differs_later and _keeps_state(bench):
        remedy = "The IR has no state between calls. Make the state an input and an output of the model."
        return replace(verification, remedy=remedy)
    is_users_own = bench.verifying.ir or bench.verifying.converter_args or bench.tools.converter == "mo"
    for variation, other in bench.compare(ir, *_INPUT_CAUSES).items() if is_users_own else ():
        if _is_restored(other, result):
            return replace(verification, restored_by=_INPUT_CAUSES[variation][0], remedy=_INPUT_CAUSES[variation][1])
    plan = bench.conversion.plan
    if not bench.verifying.ir:
        is_regenerated = not (plan and plan.given and plan.cure and plan.cure.json != plan.usable_entries)
        if is_regenerated and _agrees(bench, replacements_for(bench)):
            if bench.detects and result.matched >= _ROUNDING_SHARE * result.compared and not result.has_strays:
                return replace(verification, agree=True, summary=f"{result.summary} in FP16, and all of them in FP32.")
            return replace(
                _placed(verification, bench, ir),
                restored_by="FP32 weights in place of FP16",
                remedy=f"Some weights overflow FP16 or lose too much in it. Convert with {_FULL_PRECISION}.",
            )
        if not is_regenerated and plan and plan.cure and _agrees(bench, plan.cure.json):
            roles = listed(f"{new} for {old}" for old, new in plan.cure.successors.items())
            cause = "the regenerated JSON" + (f", which has {roles} in that role" if roles else "")
            return replace(verification, restored_by=cause, remedy="Convert with the regenerated JSON.")
    remedy = (
        "Neither channel order, normalisation nor precision explains it. Try the other --converter, "
        "and attach the page that --html writes to a ticket."
    )
    placed = _placed(verification, bench, ir)
    if placed.first_divergence and "int64" in placed.first_divergence.why:
        remedy = "Keep that operation's values within 32 bits, or compute it in the application."
    return replace(placed, remedy=remedy)


def _keeps_state(bench: Bench) -> bool:
    return any(node.op.startswith("Assign") for node in bench.original.model.operations)


def _placed(verification: Verification, bench: Bench, ir: Path) -> Verification:
    """With the first divergence, where the inner tensors can be compared."""
    frozen = bench.original.frozen
    if frozen is None or not bench.tools.has_both or bench.tools.converter == "mo":
        return verification
    progress.doing("Comparing the inner tensors")
    job = {"arrays": bench.job["arrays"], "inputs": bench.expected["inputs"]}
    # Only a frozen graph's names are sure to survive in an IR, so one of our own is made again from that.
    lines = ["model = converted(graph, scratch)"]
    if bench.verifying.ir:
        lines = ["Path(scratch, 'frozen.pb').write_bytes(graph.SerializeToString())", "return"]
    is_frozen = bench.original.model.file.kind is Kind.GRAPH
    script = None if is_frozen else written_recipe(frozen.then(*lines), bench.children)
    job["script"] = script and str(script)
    job["graph"] = str(script.with_name("frozen.pb") if script else bench.original.model.path)
    job["ir"] = str(script.with_name("model.xml") if script and len(lines) == 1 else ir)
    try:
        rows = bench.children.work("The comparison", bench.tools.python, "compare_inside", **job)
    except ChildFailed:
        return verification
    errors = tuple((row["name"], row["error"]) for row in rows if row["error"] is not None)
    return replace(verification, first_divergence=first_divergence(rows), errors=errors)


def _is_restored(other: Comparison, result: Comparison) -> bool:
    nearly = other.matched >= _ROUNDING_SHARE * other.compared > result.matched and not other.has_strays
    return other.agrees or nearly


def _agrees(bench: Bench, replacements: Path | list[Entry] | None) -> bool:
    try:
        return bench.compare(bench.convert(replacements, _FULL_PRECISION), "same")["same"].agrees
    except ConversionFailed:
        return False
