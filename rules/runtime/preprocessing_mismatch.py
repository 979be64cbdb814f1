from collections.abc import Iterator

from zoodoctor.base.evidence import Evidence
from zoodoctor.base.prose import listed
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Finding, Fix, Severity
from zoodoctor.engine.rule import Rule, Stage, need
from zoodoctor.engine.sign import Sign
from zoodoctor.kit import needs


class PreprocessingMismatch(Rule):
    """The application feeds the model other pixels than it was trained on.

    BGR from OpenCV to a model trained on RGB, or a normalisation that is left out or applied twice. A log can only
    raise the suspicion. A detector of the Object Detection API keeps its own normalisation, and needs only
    `--reverse_input_channels` when the frames are BGR.
    """

    id = "preprocessing-mismatch"
    stage = Stage.RUNTIME
    signs = (
        Sign(
            ("but only 0 of them are suitable for input channels reversing",),
            "--reverse_input_channels had no effect, because no input has three channels where the converter looks",
            "Swap BGR to RGB in the application, or give the input's layout, so that the channels are found.",
            severity=Severity.WARNING,
            in_warnings=True,
            survives_success=True,
        ),
        Sign(
            ("The scale value is less than 1.0",),
            "The scale is below 1, and the converter divides by it",
            "--scale and --scale_values are divisors: write 255, not 0.0039.",
            severity=Severity.WARNING,
            in_warnings=True,
            survives_success=True,
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        plan = needs.plan(case)
        run = need(case.run if case.run and case.run.is_conversion else None, "no converter's command")
        flags = [flag for flag in ("--mean_values", "--scale_values", "--scale") if run.invocation.arguments.has(flag)]
        block = plan.detector.preprocessing if plan.detector else None
        if flags and block and block.before + block.after and not case.log_contradiction:
            yield self.warning(
                f"The command adds {listed(flags)} to a model that normalises its input itself",
                [
                    run.quote(run.invocation.where[flags[0]]),
                    Evidence(plan.model.file.shown, None, listed(block.before + block.after)),
                ],
                Fix(f"Leave {listed(flags)} out."),
                fault="twice",
            )
