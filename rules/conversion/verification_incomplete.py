from collections.abc import Iterator

from zoodoctor.base.evidence import Evidence
from zoodoctor.base.prose import format_list
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Finding
from zoodoctor.engine.rule import Rule, Stage, need, prefer_cure
from zoodoctor.measurements.verification import Verdict


class VerificationIncomplete(Rule):
    """`verify` could not show that the converted model is right.

    A child process crashed or ran out of time, the inputs showed nothing that a wrong conversion would miss, or an IR
    that was asked for could not be built. This is an error because nothing was proven. It does not say that the model
    is wrong.
    """

    id = "verification-incomplete"
    stage = Stage.RUNTIME

    def in_files(self, case: Case) -> Iterator[Finding]:
        trial = need(case.verification, "only `zoodoctor verify` shows it")
        comparison = trial.comparison
        if trial.child_error is not None:
            evidence = [Evidence("child process", None, trial.child_error or "it printed nothing")]
            yield self.error(
                trial.summary.rstrip("."), evidence, prefer_cure(case, comparison.remedy), dedup_key="child"
            )
        elif trial.converted and trial.verdict is Verdict.INCONCLUSIVE:
            evidence = [Evidence("comparison", None, trial.summary)]
            yield self.error("The comparison is inconclusive", evidence, comparison.remedy, dedup_key="nothing")
        if trial.unmet_request:
            evidence = [Evidence("attempt", None, attempt.outcome) for attempt in trial.attempts[-3:]]
            yield self.error(trial.unmet_request, evidence, "--verbose shows each attempt.", dedup_key="request")
        if trial.dynamic_layers:
            title = "The input is static, but some sizes inside the IR depend on its values"
            evidence = [Evidence("the IR", None, f"sizes are left open by {format_list(trial.dynamic_layers)}")]
            fix = "An NPU refuses that. For an SSD add --detection-output; else export the model without them."
            yield self.warning(title, evidence, fix, dedup_key="dynamic")
