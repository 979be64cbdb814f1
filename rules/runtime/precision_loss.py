from collections.abc import Iterator

from zoodoctor.base.evidence import Evidence
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Confidence, Finding, Fix, Severity
from zoodoctor.engine.rule import Rule, Stage, need, prefer_cure
from zoodoctor.measurements.verification import PrecisionCheck


class PrecisionLoss(Rule):
    """The IR is right in FP32, and wrong at the precision of its target, INT8 included.

    FP16 ends at 65,504, so a large activation becomes infinite on a GPU or an NPU. INT8 holds only the range that it
    was calibrated on. `zoodoctor verify` measures this with `--device`, `--precision`, `--int8` or a quantised `--ir`.

    Where the device is absent, its rounding is simulated. A simulated loss is a warning, because a real device keeps
    some layers in FP32 by itself.
    """

    id = "precision-loss"
    stage = Stage.RUNTIME

    def in_files(self, case: Case) -> Iterator[Finding]:
        check = need(
            case.verification.precision if case.verification else None, "only `zoodoctor verify --device` shows it"
        )
        if check.is_lost:
            yield self._describe_int8(check) if check.precision == "int8" else self._describe_rounding(case, check)

    def _describe_int8(self, check: PrecisionCheck) -> Finding:
        evidence = [Evidence("comparison", None, check.summary)]
        if check.cause:
            fix = "Calibrate on inputs that are prepared as for inference. `zoodoctor verify --int8 --data` does that."
            title = f"The INT8 IR was calibrated on the wrong range. {check.cause}"
            return self.error(title, evidence, fix, dedup_key="calibration")
        fix = (
            "`zoodoctor verify --int8 --data` keeps the layers that cost most in floating point. If that is not "
            "enough, raise --max-drop, or stay with FP16."
        )
        return self.error("INT8 costs more accuracy than --max-drop allows", evidence, fix, dedup_key="int8")

    def _describe_rounding(self, case: Case, check: PrecisionCheck) -> Finding:
        evidence, first = [Evidence("comparison", None, check.summary)], check.first_divergence
        title = f"The model gives wrong results in {check.precision}"
        if first:
            title += f", first at {first.tensor}"
            evidence.append(Evidence("comparison", None, f"{first.tensor} ({first.operation}). {first.why}".strip()))
        fix = Fix('Compile it with {"INFERENCE_PRECISION_HINT": "f32"}. An NPU has no FP32, so use the GPU or the CPU.')
        return self.make_finding(
            Severity.WARNING if check.is_simulated else Severity.ERROR,
            title,
            evidence,
            prefer_cure(case, fix) if check.mended else fix,
            detail=f"With the cure: {check.mended}" if check.mended else "",
            dedup_key=check.precision,
            confidence=Confidence.LIKELY if check.is_simulated else Confidence.CERTAIN,
        )
