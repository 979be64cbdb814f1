"""The report for a terminal or a pipe."""

from zoodoctor.base.evidence import Evidence
from zoodoctor.converters.ovc.command import OVC_CHANGES
from zoodoctor.engine.finding import Finding, Severity
from zoodoctor.engine.report import Report, Status
from zoodoctor.repairs.actions import Change
from zoodoctor.verification.result import Verification

from .console import Page
from .wording import (
    change_state,
    describe_attempt,
    describe_cause,
    describe_tests,
    next_command,
    place,
    run_label,
    shown_changes,
    tabulate_variants,
    tally,
)

_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "bold cyan"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
_MOST_DIFF_LINES = 60
_LABEL_WIDTH = 10


def print_report(report: Report) -> None:
    page = Page()
    _opening(page, report)
    if report.verification:
        _print_measurements(page, report.verification, report.is_verbose)
    command = next_command(report)
    for finding in report.alarms:
        page.gap()
        _finding(page, finding, (command[1] if command else None, report.command))
    for change in shown_changes(report):
        page.gap()
        _change(page, change)
    notes = [finding for finding in report.findings if finding.severity is Severity.NOTE]
    for index, note in enumerate(notes):
        if index == 0 or report.explains_notes:
            page.gap()
        _heading(page, note)
        if report.explains_notes:
            page.paragraph(note.fix.summary, "dim", "  ")
    page.gap()
    _closing(page, report)
    if command:
        page.gap()
        page.verbatim(f"{command[0]}:", "bold")
        page.verbatim(command[1], "bold green")
        if report.ovc_command and command[1] == report.command:
            page.gap()
            _other_way(page, report.ovc_command)
        elif report.leads_with_ovc and command[1] == report.ovc_command:
            page.paragraph(
                f"{OVC_CHANGES} For one [1,1,N,7] output, use `zoodoctor verify --detection-output`, or Model "
                "Optimizer:",
                "dim",
            )
            page.verbatim(report.command or "", "dim")
    page.show()


def _opening(page: Page, report: Report) -> None:
    cause = next(iter(report.alarms), None)
    page.paragraph(report.verdict, _STYLES[cause.severity] if cause else "bold green")
    if cause:
        for label, text in describe_cause(cause):
            page.paragraph(text, "bold", label.ljust(_LABEL_WIDTH), "bold")
    for label, value in report.summary:
        page.paragraph(value, "", label.ljust(_LABEL_WIDTH), "dim")


def _print_measurements(page: Page, trial: Verification, is_verbose: bool) -> None:
    if trial.variants:
        page.gap()
    for name, *cells in tabulate_variants(trial.variants):
        page.verbatim(name.ljust(_LABEL_WIDTH) + "".join(cell.rjust(14) for cell in cells))
    if is_verbose:
        for number, attempt in enumerate(trial.attempts, 1):
            page.paragraph(describe_attempt(attempt), "dim", f"Attempt {number}".ljust(_LABEL_WIDTH), "dim")


def _heading(page: Page, finding: Finding) -> None:
    style = "" if finding.severity is Severity.NOTE else "bold"
    page.paragraph(
        finding.title, style, f"{finding.severity.value}[{finding.rule}] ", _STYLES[finding.severity], indent=2
    )


def _finding(page: Page, finding: Finding, printed_later: tuple[str | None, ...]) -> None:
    _heading(page, finding)
    if finding.detail:
        page.paragraph(finding.detail, lead="  ")
    for evidence in finding.evidence:
        _evidence(page, evidence)
    if finding.consequences:
        page.verbatim("  These errors follow from it:", "dim")
        for evidence in finding.consequences:
            _evidence(page, evidence, "dim")
    page.paragraph(describe_tests(finding), "dim", "  ")
    for other in finding.alternatives:
        page.paragraph(f"{other.rule}. To tell, {other.step}.", lead="  It may also be ", indent=4)
    page.paragraph(finding.fix.summary, lead="  Fix: ", lead_style="bold green", indent=4)
    if finding.fix.avoid:
        page.paragraph(finding.fix.avoid, lead="  Does not help: ", lead_style="yellow", indent=4)
    if finding.fix.command and finding.fix.command not in printed_later:
        if finding.fix.shell:
            page.verbatim(f"  {run_label(finding.fix)}:", "bold")
        page.verbatim(finding.fix.command, "green")


def _evidence(page: Page, evidence: Evidence, style: str = "") -> None:
    page.paragraph(evidence.text, style, f"  > {place(evidence)}: ", "dim" if style else "cyan", indent=6)


def _change(page: Page, change: Change) -> None:
    page.paragraph(f"Repair of {change.name} ({change_state(change)}):", "bold")
    lines = [line for line in change.diff.split("\n") if not line.startswith(("--- ", "+++ "))]
    margin = min(
        (len(line[1:]) - len(line[1:].lstrip()) for line in lines if line[0] != "@" and line[1:].strip()), default=0
    )
    for line in lines[:_MOST_DIFF_LINES]:
        text = line if line[0] not in "+- " else f"{line[0]} {line[1 + margin :]}"
        page.verbatim(f"  {text}".rstrip(), _DIFF_STYLES.get(line[0], ""))
    if len(lines) > _MOST_DIFF_LINES:
        page.verbatim(f"  ... and {len(lines) - _MOST_DIFF_LINES} more lines", "dim")


def _closing(page: Page, report: Report) -> None:
    for notice in report.notices:
        page.paragraph(notice, "yellow", indent=2)
    for check in report.with_status(Status.CRASHED):
        page.paragraph(f"The rule {check.rule} crashed: {check.reason}", "red", indent=2)
    if counted := tally(report):
        page.paragraph(f"{counted}.", "dim")
    if report.written:
        page.paragraph(", ".join(written.path for written in report.written), lead="Wrote ", indent=2)


def _other_way(page: Page, command: str) -> None:
    page.paragraph(f"Or, with current OpenVINO and no JSON. {OVC_CHANGES}", "dim")
    page.verbatim(command, "dim")
