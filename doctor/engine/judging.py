"""Runs the rules, picks a failed run's one cause, and puts causes before what follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from zoodoctor.base.errors import Refusal
from zoodoctor.logs.run import Run

from .case import Case
from .catalogue import all_rules, rule_named
from .finding import Applicability, Finding, Fix, Severity, Weight
from .report import Check, Status
from .rule import Rule, Skip

_MOST_CONSEQUENCES = 3
_MOST_EVIDENCE = 8
_MOST_FINDINGS_A_RULE = 20


@dataclass
class Verdicts:
    findings: list[Finding]
    checks: list[Check]


def judge(case: Case) -> Verdicts:
    selected = {rule_named(name).id for name in case.options.select} or set(all_rules())
    selected -= {rule_named(name).id for name in case.options.ignore}
    in_files: list[Finding] = []
    in_log: list[Finding] = []
    checks = {}
    for rule in all_rules().values():
        # A rule that is left out still reads the log, or another would be blamed for its failure.
        check = _run(rule, case, in_files if rule.id in selected else None, in_log)
        checks[rule.id] = (
            check if rule.id in selected else Check(rule.id, Status.SKIPPED, "left out by --select or --ignore")
        )
    findings = _merged(in_files)
    cause = None
    if case.run:
        findings, cause = _with_log(findings, _of_the_run(in_log, case.run), case)
    findings = [finding for finding in findings if finding.rule in selected]
    for finding in list(findings):
        if root := next((f for f in findings if f.severity is Severity.ERROR and _explains(f, finding)), None):
            findings.remove(finding)
            checks[finding.rule] = Check(finding.rule, Status.SKIPPED, f"what it found follows from {root.rule}")
    findings.sort(key=lambda f: (f.severity.rank, f is not cause, bool(f.model), all_rules()[f.rule].stage))
    for finding in findings:
        if checks[finding.rule].status not in (Status.CRASHED, Status.FAILED):
            checks[finding.rule] = Check(
                finding.rule, Status.PASSED if finding.severity is Severity.NOTE else Status.FAILED
            )
    return Verdicts(findings, list(checks.values()))


def _run(rule: Rule, case: Case, in_files: list[Finding] | None, in_log: list[Finding]) -> Check:
    try:
        if case.run and rule.reads_logs():
            in_log.extend(rule.in_log(case, case.run))
        reason = None if in_files is None else _read_files(rule, case, in_files)
        if reason and not (case.run and rule.reads_logs()):
            return Check(rule.id, Status.SKIPPED, reason)
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        return Check(rule.id, Status.CRASHED, f"{type(error).__name__}: {error}")
    return Check(rule.id, Status.PASSED)


def _read_files(rule: Rule, case: Case, findings: list[Finding]) -> str | None:
    """Returns why the rule was skipped, if it was for the workspace and for every model."""
    readings = [(rule.in_model, view) for view in case.views] if rule.reads_models() else []
    readings.append((rule.in_files, case))
    reasons = []
    for read, view in readings:
        name = view.subject.name if view.subject else ""
        try:
            for finding in read(view):
                if not name:
                    findings.append(finding)
                elif finding.severity is not Severity.NOTE:
                    findings.append(replace(finding, title=f"{name}: {finding.title}", model=name))
        except Skip as skip:
            reasons.append(str(skip))
    return reasons[0] if len(reasons) == len(readings) else None


def _explains(root: Finding, finding: Finding) -> bool:
    return root.model == finding.model and finding.rule in all_rules()[root.rule].explains


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """One fault seen in several files is one finding."""
    by_fault: dict[tuple[str, str, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity.rank):
        key = (finding.rule, finding.fault or finding.title, finding.model)
        if first := by_fault.get(key):
            evidence = tuple(dict.fromkeys(first.evidence + finding.evidence))[:_MOST_EVIDENCE]
            by_fault[key] = replace(first, evidence=evidence, fix=_with_action(first.fix, finding.fix))
        elif sum(rule == finding.rule for rule, *_ in by_fault) < _MOST_FINDINGS_A_RULE:
            by_fault[key] = finding
    return list(by_fault.values())


def _with_action(fix: Fix, other: Fix) -> Fix:
    """A safe repair is not held back by one that needs review, and takes none along."""
    if other.applicability is fix.applicability:
        return replace(fix, action=tuple(dict.fromkeys(fix.action + other.action)))
    if not other.action or fix.applicability is Applicability.SAFE:
        return fix
    return replace(fix, action=other.action, applicability=other.applicability)


def _of_the_run(candidates: list[Finding], run: Run) -> list[Finding]:
    """A run fails for one reason: the firmest, and of those the earliest. Without an error, warnings stand."""
    ranked = sorted(candidates, key=lambda f: (-f.weight, min((e.line or 0 for e in f.evidence), default=0)))
    errors = [finding for finding in ranked if finding.severity is Severity.ERROR]
    if not errors:
        firm = [finding for finding in ranked if finding.weight > Weight.LAST_RESORT]
        return _merged(firm or ranked)
    cause = errors[0]
    quoted = {evidence.line for evidence in cause.evidence}
    texts = [evidence.text for evidence in cause.evidence]
    later = [run.quote(line) for line in run.failures if line.number > min(filter(None, quoted), default=0)]
    fresh = [
        e for e in later if e.line not in quoted and not any(t[-60:] in e.text or e.text[-60:] in t for t in texts)
    ]
    return [replace(cause, consequences=cause.consequences or tuple(fresh[:_MOST_CONSEQUENCES]))]


def _with_log(in_files: list[Finding], in_log: list[Finding], case: Case) -> tuple[list[Finding], Finding | None]:
    """The log says where it hurt, and the files say why."""
    findings, cause = list(in_files), None
    for logged in in_log:
        twin = None if case.log_contradiction else _counterpart(logged, [f for f in findings if not f.model])
        if twin is not None:
            evidence = twin.evidence + tuple(e for e in logged.evidence if e not in twin.evidence)
            severity = min(twin.severity, logged.severity, key=lambda severity: severity.rank)
            # A note only describes the files; the log's finding tells what went wrong.
            lead = replace(logged, detail=twin.title + ".") if twin.severity is Severity.NOTE else twin
            fix = (
                lead.fix
                if lead.fix.command or lead.fix.converts or twin.rule != logged.rule
                else replace(lead.fix, command=logged.fix.command)
            )
            findings.remove(twin)
            logged = replace(
                lead,
                severity=severity,
                evidence=evidence,
                consequences=logged.consequences,
                fix=_with_action(fix, twin.fix),
                focus=twin.focus,
            )
        findings.append(logged)
        cause = cause or logged
    return findings, cause


def _counterpart(logged: Finding, in_files: list[Finding]) -> Finding | None:
    """The finding in the files that confirms the log's, or that settles which of its causes it is."""
    errors = [finding for finding in in_files if finding.severity is Severity.ERROR]
    rivals = {alternative.rule for alternative in logged.alternatives}
    same = [finding for finding in in_files if finding.rule == logged.rule]
    overruling = [finding for finding in errors if _explains(finding, logged)]
    confirmed = [finding for finding in same if finding.severity is not Severity.NOTE]
    return next(iter(overruling + confirmed + [finding for finding in errors if finding.rule in rivals] + same), None)
