from collections.abc import Iterator

from zoodoctor.kit import Alternative, Case, Finding, Fix, Rule, Run, Stage, Weight, clues, dotted, logged_line


class PipTooOld(Rule):
    """An old pip does not recognise newer wheels, and hides those releases.

    The list of versions holds older ones and stops short of the one that was asked for. pip 20.3 or newer sees them
    all.
    """

    id = "pip-too-old"
    stage = Stage.ENVIRONMENT
    avoid = "Lowering the requirement to a version that the old pip lists."

    def in_log(self, case: Case, run: Run) -> Iterator[Finding]:
        refusal = clues.pip_refusal(run)
        if refusal and refusal.offers_only_older:
            step = "run `pip --version`: at 20.3 or newer, it is the Python that is too old for this release"
            yield self.error(
                f"pip lists {refusal.package} only up to {dotted(max(refusal.offered))}, as an old pip does",
                [run.quote(refusal.hit.line)],
                Fix(
                    "Upgrade pip, then install again.",
                    logged_line(case, clues.pip_install("--upgrade", "pip")(case, refusal.hit)),
                ),
                weight=Weight.LIKELY,
                alternatives=(Alternative("python-version-mismatch", step),),
                fault=refusal.package,
            )
