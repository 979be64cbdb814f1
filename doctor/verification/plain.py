"""Judges the plain conversion, or the IR that the user brought, and says why it differs from the original."""

from dataclasses import dataclass, replace
from pathlib import Path

from zoodoctor.base.prose import format_list, join_sentences
from zoodoctor.commands.mo_flags import find_shipped_path
from zoodoctor.measurements.verification import Comparison, PrecisionCheck, Verdict
from zoodoctor.readers.replacement import Entry

from .adaptation import Adaptation, find_adaptation
from .binding import Unbindable
from .building import Builder, ConversionFailed
from .candidate import Candidate
from .int8 import judge_quantized
from .reference import Reference
from .verdict import Judge

_REVERSED = (
    "The IR takes BGR and the original RGB. That is right if your frames come from OpenCV; if not, convert "
    "without --reverse_input_channels."
)
_NORMALISED = (
    "Leave --mean_values and --scale_values out for a model that normalises by itself, or feed the IR raw pixels."
)


@dataclass(frozen=True)
class Judgement:
    comparison: Comparison
    candidate: Candidate | None = None
    reference: Reference | None = None
    precision: PrecisionCheck | None = None


def choose_replacements(builder: Builder) -> Path | list[Entry] | None:
    """Return the user's JSON, else the one that the printed command names."""
    conversion, tools = builder.conversion, builder.tools
    plan = conversion.plan
    if tools.uses_ovc or plan is None:
        return None
    if given := plan.given:
        return given.file.path if given.file else Path(find_shipped_path(given.name, tools.release, None) or given.name)
    if conversion.shipped_json and not conversion.setting.writes_repairs:
        return Path(conversion.shipped_json)
    return plan.cure.json if plan.cure else None


def judge_plain_ir(xml: Path, builder: Builder, judge: Judge) -> Judgement:
    try:
        candidate = _open(xml, builder, judge)
    except Unbindable as error:
        return Judgement(Comparison(Verdict.DIFFERS, f"{error}.", "Convert exactly one signature of the model."))
    verifying = builder.verifying
    is_int8 = bool(verifying.ir) and candidate.binding.ir.is_quantized and not judge.interface.is_quantized
    judgement = _judge(candidate, judge.find_reference(candidate), judge, is_int8)
    may_be_adapted = verifying.ir or verifying.converter_args or not builder.tools.uses_ovc
    is_doubted = judgement.comparison.verdict is not Verdict.AGREES and not judgement.comparison.is_rounding_loss
    adaptation = None
    if is_doubted and may_be_adapted and judgement.reference:
        adaptation = find_adaptation(judgement.reference, candidate)
    if adaptation:
        adapted = replace(candidate, binding=replace(candidate.binding, picture=adaptation.form))
        second = _judge(adapted, judge.find_reference(adapted, adaptation.original_range), judge, is_int8)
        if second.comparison.verdict is Verdict.AGREES:
            return _explain_adaptation(judgement, second, adaptation, judge)
        if _is_declared(adaptation, candidate, judge):
            judgement = second
    comparison = replace(judgement.comparison, adaptation=_describe_form(judgement.candidate or candidate, judge, None))
    if comparison.verdict is Verdict.DIFFERS and not comparison.remedy:
        comparison = _explain_difference(comparison, builder, judge)
    return replace(judgement, comparison=comparison)


def _open(xml: Path, builder: Builder, judge: Judge) -> Candidate:
    candidate = judge.open_ir(xml, is_ours=not builder.verifying.ir)
    plan = builder.conversion.plan
    binding = candidate.binding
    if binding.table is not None and plan and "detection_out" not in binding.ir.outputs[binding.table].names:
        return replace(candidate, binding=replace(binding, first_class_id=plan.first_class_id))
    return candidate


def _judge(candidate: Candidate, reference: Reference, judge: Judge, is_int8: bool) -> Judgement:
    if is_int8:
        comparison, precision = judge_quantized(judge, candidate, reference)
        return Judgement(comparison, candidate, reference, precision)
    return Judgement(judge.compare(candidate, reference), candidate, reference)


def _is_declared(adaptation: Adaptation, candidate: Candidate, judge: Judge) -> bool:
    """Swapped weights also look like BGR, and a second normalisation is a fault where the model has its own."""
    expected = judge.inputs.generator.preprocessing
    fits_range = adaptation.original_range is None or expected in (None, adaptation.original_range)
    fits_order = candidate.binding.ir.reverses_channels or not adaptation.form.is_bgr
    return bool(judge.verifying.ir) and fits_range and fits_order


def _explain_adaptation(first: Judgement, adapted: Judgement, adaptation: Adaptation, judge: Judge) -> Judgement:
    assert adapted.candidate is not None
    if _is_declared(adaptation, adapted.candidate, judge):
        described = join_sentences(
            _describe_form(adapted.candidate, judge, adaptation.original_range), "With that input, it is right."
        )
        return replace(adapted, comparison=replace(adapted.comparison, adaptation=described))
    causes = {"the channel order reversed": _REVERSED} if adaptation.form.is_bgr else {}
    if adaptation.original_range:
        causes[f"the normalisation to {adaptation.original_range} applied first"] = _NORMALISED
    comparison = replace(
        first.comparison,
        verdict=Verdict.DIFFERS,
        restored_by=format_list(causes),
        remedy=join_sentences(*causes.values()),
    )
    return replace(first, comparison=comparison)


def _describe_form(candidate: Candidate, judge: Judge, scaled_to: str | None) -> str:
    form, picture = candidate.binding.picture, judge.inputs.generator.picture
    if form is None or picture is None or not picture.axes:
        return ""
    parts = []
    if form.port.axes != picture.axes:
        parts.append(f"{form.port.axes} in place of {picture.axes}")
    if form.is_bgr:
        parts.append("BGR in place of RGB")
    if scaled_to:
        parts.append(f"{form.port.port.dtype} pixels in 0..255, which it scales to {scaled_to} itself")
    return f"The IR takes {format_list(parts)}, and was compared that way." if parts else ""


def _explain_difference(comparison: Comparison, builder: Builder, judge: Judge) -> Comparison:
    first, restored_by = comparison.first_divergence, comparison.restored_by
    if comparison.differs_only_later and judge.interface.has_state:
        remedy = "The IR has no state between calls. Make the state an input and an output of the model."
    elif builder.verifying.ir:
        remedy = "Convert the model again, or let `zoodoctor verify --fix` write a proven IR."
    elif regenerated := _try_regenerated_json(builder, judge):
        remedy, restored_by = "Convert with the regenerated JSON.", regenerated
    elif first and first.is_integer_overflow:
        remedy = "Keep that operation's values within 32 bits, or compute it in the application."
    else:
        remedy = "Try another OpenVINO release, and attach the page that --html writes to a ticket."
    return replace(comparison, remedy=remedy, restored_by=restored_by)


def _try_regenerated_json(builder: Builder, judge: Judge) -> str | None:
    """Describe the regenerated JSON, if it gives an IR that agrees where the user's does not."""
    plan = builder.conversion.plan
    if builder.tools.uses_ovc or not (plan and plan.given and plan.cure) or plan.cure.json == plan.usable_entries:
        return None
    try:
        candidate = _open(builder.run_converter(plan.cure.json), builder, judge)
    except (ConversionFailed, Unbindable):
        return None
    if judge.compare(candidate.in_fp32, judge.find_reference(candidate)).verdict is not Verdict.AGREES:
        return None
    roles = format_list(f"{new} for {old}" for old, new in plan.cure.successors.items())
    return f"the regenerated JSON, which has {roles} in that role" if roles else "the regenerated JSON"
