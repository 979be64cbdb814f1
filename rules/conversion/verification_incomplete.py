from collections.abc import Iterator

from zoodoctor.kit import Case, Evidence, Finding, Rule, Stage, need


class VerificationIncomplete(Rule):
    """`verify` could not show that the converted model is right.

    A child process crashed or ran out of time, or the original detected nothing in the picture, so that there was
    nothing to compare.
    """

    id = "verification-incomplete"
    stage = Stage.RUNTIME

    def in_files(self, case: Case) -> Iterator[Finding]:
        trial = need(case.verification, "only `zoodoctor verify` shows it")
        if trial.child_error is not None:
            evidence = [Evidence("child process", None, trial.child_error or "it printed nothing")]
            yield self.error(trial.summary, evidence, trial.remedy, fault="child")
        elif trial.converted and trial.agree is None:
            yield self.warning(
                trial.summary,
                [Evidence("TensorFlow", None, trial.rejection or "no detection")],
                trial.remedy,
                fault="nothing",
            )
