"""From options to a report: read, judge, repair, and put it all together."""

import re
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from .case import Case
from .children import Children
from .conversion.command import Commands, CommandWriter
from .converters.shipped import first_shipped
from .detection.neighbourhood import sketch_of
from .diagnosis import Check, Report, Sketch, Status
from .engine import examine
from .errors import Refusal
from .finding import Finding, Focus, Severity
from .options import Options, VerifyOptions
from .prose import counted
from .readers.log.lines import Part
from .readers.log.run import Run
from .readers.log.runs import Outcome
from .repairs.repairing import repair
from .summary import failed_run_facts, this_machine_facts, what_was_found

_LOG_WORDS = re.compile(
    r"(?i)tensor|openvino|optimizer|keras|python|\bpip\b|warn|\binfo\b|\bloss\b|\bstep\b|checkpoint|\bshapes?\b|precision"
    r"|\bcuda|librar|deprecat|function|variable|\bmodel\b|install|\.py\b|\bgraph|\blayer|\bgpu|\bepoch|inference|\bir\b"
)


def run_examination(options: Options, verifying: VerifyOptions | None = None) -> Report:
    with ExitStack() as cleanup:
        needs_scratch = verifying is not None or options.fix is not None
        scratch = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="zoodoctor-")) if needs_scratch else "."
        )
        children = Children(scratch, (verifying or VerifyOptions()).timeout)
        if verifying is None:
            return _report(Case(options, cleanup), children, {})
        # Late, because pictures are not needed for anything else.
        from .verification.toolchain import find_toolchain
        from .verification.trial import try_out

        tools = find_toolchain(options, verifying, children)
        case = Case(replace(options, openvino=str(tools.release)), cleanup)
        case.choice = replace(case.choice, why="the converter that verify runs")
        trial = try_out(case, tools, verifying, children)
        case.verification = trial.verification
        parts = {path.name: path for path in (trial.ir, trial.ir.with_suffix(".bin"))} if trial.ir else {}
        report = _report(case, children, parts)
        if not trial.verification.converted and not report.exit_status:
            raise Refusal(f"There is nothing to verify in {options.path}. {trial.verification.summary}")
        return report


def _report(case: Case, children: Children, ir_parts: dict[str, Path]) -> Report:
    verdicts = examine(case)
    findings = verdicts.findings
    if case.run and not findings and not _is_log(case.run):
        raise Refusal(f"{case.run.shown} does not look like the output of TensorFlow, OpenVINO, Python or pip.")
    repairs = repair(case, findings, children, ir_parts)
    commands = Commands()
    if case.plan and case.project:
        run = None if case.verification else case.run
        commands = CommandWriter(case.plan, case.project, case.options, run, case.shell).commands(
            repairs.for_conversion, repairs.can_freeze
        )
    findings = [replace(f, fix=replace(f.fix, command=commands.convert)) if f.fix.converts else f for f in findings]
    served = case.model.served if case.model else None
    return Report(
        verdict=_verdict(case, findings, verdicts.checks),
        findings=tuple(findings),
        checks=tuple(verdicts.checks),
        summary=what_was_found(case),
        notices=(*_notices(case), *repairs.notices),
        changes=tuple(repairs.changes),
        written=tuple(repairs.written),
        command=commands.convert,
        ovc_command=commands.ovc,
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
        inputs=tuple(map(str, case.input_paths)),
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
    notices = list(case.project.found.passed_over.values())[:5] if case.project else []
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
    served = case.model.served if case.model else None
    focus = next((finding.focus for finding in findings if finding.focus), None)
    if focus is None and case.run and (hit := case.run.find('for node "{node}"', 'propagation at "{node}"')):
        focus = Focus(failing=(hit["node"],))
    return sketch_of(served.graph, focus) if served and focus else None
