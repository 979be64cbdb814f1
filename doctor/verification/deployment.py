"""Takes a proven IR on to where it will run: INT8, the device's precision, and the runtime of --runtime-python."""

from dataclasses import replace
from pathlib import Path

from zoodoctor.base.prose import clip_text
from zoodoctor.cures.precise_layers import KeepLayersPrecise
from zoodoctor.measurements.verification import (
    Comparison,
    Cure,
    PrecisionCheck,
    RuntimeCheck,
    Trial,
    Verdict,
    Verification,
)
from zoodoctor.workers.process import WorkerError

from .building import IN_FP16, IN_SAFE_FP16
from .candidate import Candidate
from .int8 import Quantizer
from .precision import check_precision, choose_target
from .runtimes.openvino import DescribeIr
from .search import Build, Search
from .tasks.outputs import measure_losses
from .verdict import is_lost_throughout

_MOST_ROUNDS = 3


def prove_for_target(search: Search, build: Build, result: Verification, is_scripted: bool) -> Trial:
    verifying = search.builder.verifying
    is_new = is_scripted or not verifying.ir
    if verifying.int8 and not build.candidate.binding.ir.is_quantized and not build.candidate.remainder:
        build, result = _quantize(search, build, result)
        is_scripted, is_new = False, result.precision is None
    if result.precision is None:
        # An NPU has no FP32 to fall back on.
        kept, precision = _check_device(search, build, can_mend=not verifying.int8 and verifying.device != "NPU")
        if kept is not build:
            cure = Cure(kept.plan.describe(), kept.plan.describe_changes(), kept.comparison)
            build, result, is_scripted, is_new = kept, replace(result, cure=cure), True, True
        result = replace(result, precision=precision)
    ir = build.candidate.binding.ir
    if verifying.asks_for_static_shapes and not ir.is_static:
        result = replace(result, dynamic_layers=ir.dynamic_layers)
    result = replace(result, runtime=_check_runtime(search, build), attempts=tuple(search.attempts))
    # A script that starts from an IR in the scratch folder could not be run again.
    has_source = not build.plan.source.is_relative_to(search.builder.tools.scratch)
    return Trial(result, build.candidate.xml if is_new else None, is_scripted and has_source)


def _quantize(search: Search, build: Build, result: Verification) -> tuple[Build, Verification]:
    quantizer = Quantizer(search.judge, build.candidate, build.reference, search.attempts)
    made = quantizer.quantize(_measure_size(search.builder.conversion.model.path))
    result = replace(result, variants=made.variants)
    if made.comparison.verdict is not Verdict.AGREES:
        summary = f"No INT8 IR stays within --max-drop. {made.comparison.summary}"
        return build, replace(result, cure=None, precision=PrecisionCheck("CPU", "int8", False, True, summary))
    cure = Cure((*build.plan.describe(), made.step), build.plan.describe_changes(), made.comparison)
    return replace(build, candidate=made.candidate, comparison=made.comparison), replace(result, cure=cure)


def _measure_size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def _check_device(search: Search, build: Build, can_mend: bool) -> tuple[Build, PrecisionCheck | None]:
    """Return the IR to hand over, and how the unmended one did. As few layers as work are kept in FP32."""
    judge = search.judge
    target = choose_target(judge, build.candidate, build.reference)
    if target is None:
        return build, None
    first = outcome = check_precision(judge, build.candidate, build.reference, target)
    layers: tuple[str, ...] = ()
    for _ in range(_MOST_ROUNDS):
        if not (can_mend and outcome.check.is_lost) or set(outcome.fragile_layers) <= set(layers):
            break
        layers = tuple(dict.fromkeys(layers + outcome.fragile_layers))
        # The constants of those layers, such as a small epsilon, must not be rounded either.
        plan = replace(
            build.plan,
            steps=(*build.plan.steps, KeepLayersPrecise(layers)),
            saving=IN_SAFE_FP16 if build.plan.saving == IN_FP16 else build.plan.saving,
        )
        mended = search.try_plan(plan, like=build)
        if not isinstance(mended, Build):
            break
        outcome = check_precision(judge, mended.candidate, mended.reference, target)
        if not outcome.check.is_lost:
            return mended, replace(first.check, mended=outcome.check.summary)
    return build, first.check


def _check_runtime(search: Search, build: Build) -> RuntimeCheck | None:
    tools = search.builder.tools
    if tools.runtime_worker is None or build.candidate.remainder:
        return None
    try:
        tools.runtime_worker.run(DescribeIr(str(build.candidate.xml)))
        there = replace(build.candidate, worker=tools.runtime_worker, is_ours=False)
        if (there.binding.ir.is_quantized and not search.judge.interface.is_quantized) or search.builder.verifying.int8:
            comparison = _compare_runtimes(build, there)
        else:
            comparison = search.judge.compare(there, build.reference)
    except WorkerError as error:
        return RuntimeCheck(tools.runtime_version, clip_text(" ".join(str(error).split()), 500), None)
    return RuntimeCheck(tools.runtime_version, None, comparison)


def _compare_runtimes(build: Build, there: Candidate) -> Comparison:
    """An INT8 IR is compared with itself in the runtime in which it was proven."""
    reference = build.reference
    here, other = (
        one.collect(one.start(reference.samples), reference.outputs, reference.detections).outputs
        for one in (build.candidate, there)
    )
    is_lost = not all(other) or is_lost_throughout(reference, measure_losses(here, other, reference.detections, 0.1))
    outcome = "other outputs than" if is_lost else "within 10% the same outputs as"
    return Comparison(
        Verdict.DIFFERS if is_lost else Verdict.AGREES,
        f"On {reference.describe_inputs()}, it gives {outcome} the converter's OpenVINO.",
    )
