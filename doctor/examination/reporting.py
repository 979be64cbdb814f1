"""Puts a case, its findings and its repairs together as a report."""

import re
from collections import Counter
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.base.prose import counted
from zoodoctor.converters.mo.shipped import first_shipped
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Finding, Focus, Severity
from zoodoctor.engine.judging import Verdicts
from zoodoctor.engine.report import Check, Report, Sketch, Status
from zoodoctor.logs.lines import Part
from zoodoctor.logs.run import Run
from zoodoctor.logs.runs import Outcome
from zoodoctor.repairs.repairing import Repairs

from .sketch import sketch_of
from .summary import failed_run_facts, this_machine_facts, what_was_found

_LOG_WORDS = re.compile(
    r"(?i)tensor|openvino|optimizer|keras|python|\bpip\b|warn|\binfo\b|\bloss\b|\bstep\b|checkpoint|\bshapes?\b|precision"
    r"|\bcuda|librar|deprecat|function|variable|\bmodel\b|install|\.py\b|\bgraph|\blayer|\bgpu|\bepoch|inference|\bir\b"
)


def report_of(case: Case, verdicts: Verdicts, repairs: Repairs, notices: list[str], inputs: list[Path]) -> Report:
    findings = verdicts.findings
    if case.run and not findings and not _is_log(case.run):
        raise Refusal(f"{case.run.shown} does not look like the output of TensorFlow, OpenVINO, Python or pip.")
    served = case.graph.served if case.graph else None
    return Report(
        verdict=_verdict(case, findings, verdicts.checks),
        findings=tuple(findings),
        checks=tuple(verdicts.checks),
        summary=what_was_found(case, findings),
        notices=(*_notices(case), *notices, *repairs.notices),
        changes=tuple(repairs.changes),
        written=tuple(repairs.written),
        command=case.command,
        ovc_command=case.subject.ovc_command if case.subject else None,
        release=str(case.release),
        release_reason=case.choice.why,
        failed_run=failed_run_facts(case),
        this_machine=this_machine_facts(case),
        operations=tuple(served.graph.operation_counts.most_common()) if served else (),
        fingerprint=served.graph.fingerprint() if served else None,
        sketch=_sketch(case, findings),
        verification=case.verification,
        write_failure=repairs.write_failure,
        strict=case.options.strict,
        inputs=tuple(map(str, inputs)),
    )


def _is_log(run: Run) -> bool:
    return any(line.part is not Part.PLAIN for line in run.lines) or bool(_LOG_WORDS.search(run.text))


def _verdict(case: Case, findings: list[Finding], checks: list[Check]) -> str:
    counts = Counter(finding.severity for finding in findings)
    tally = ", ".join(counted(counts[severity], severity.value) for severity in Severity if counts[severity])
    run, trial = case.run, case.verification
    if any(check.status is Status.CRASHED for check in checks):
        headline = "The examination is incomplete, because a rule crashed"
    elif counts[Severity.ERROR]:
        headline = "The run failed" if run and run.failed else "Something is wrong"
    elif run and run.failed:
        headline = "The run failed, but its cause is among the rules that were left out"
    elif counts[Severity.WARNING]:
        headline = "Something may be wrong"
    elif trial and trial.agree:
        headline = "The converted model agrees with TensorFlow"
    elif run and run.outcome is Outcome.SUCCEEDED:
        headline = "The run succeeded"
    elif run:
        headline = f"No failure in this log, but the run {run.outcome.value}"
    else:
        headline = "No fault found"
    return f"{headline} ({tally})." if tally else f"{headline}."


def _notices(case: Case) -> list[str]:
    notices = list(case.workspace.found.passed_over.values())[:5] if case.workspace else []
    if run := case.run:
        if run.count > 1:
            earlier = f" An earlier one, from line {run.earlier_failure}, failed." if run.earlier_failure else ""
            count = f"at least {run.count}" if run.was_skimmed else run.count
            notices.append(f"The log holds {count} runs, and the last is judged.{earlier}")
        if run.was_skimmed:
            notices.append("The log is long, so between its start and its end only the lines around errors were read.")
        if run.is_notebook:
            notices.append("Line numbers count the lines of the notebook's output.")
        if run.was_cut_short:
            notices.append("The compressed log is cut short, so its end is missing.")
    for given in case.jsons:
        if given.file is None and (first := first_shipped(given.name)) and first > case.release:
            notices.append(f"{given.name} ships only from {first} on. It is judged as it was there.")
    return notices


def _sketch(case: Case, findings: list[Finding]) -> Sketch | None:
    served = case.graph.served if case.graph else None
    focus = next((finding.focus for finding in findings if finding.focus and not finding.model), None)
    if focus is None and case.run and (hit := case.run.find('for node "{node}"', 'propagation at "{node}"')):
        focus = Focus(failing=(hit["node"],))
    return sketch_of(served.graph, focus) if served and focus else None
