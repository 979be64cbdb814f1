"""Picks a failed run's one cause from what the rules offer, and joins it with what the files show."""

import sys
from collections.abc import Iterable
from dataclasses import replace

from zoodoctor.logs.run import Run

from .case import Case
from .catalogue import all_rules
from .finding import Alternative, Applicability, Finding, Fix, Severity, Weight

_MOST_CONSEQUENCES = 3
_MOST_EVIDENCE = 8
_MOST_FINDINGS_A_RULE = 20
_CLOSE = 0.6
"""A second candidate is shown if its sign is at least this share as specific as the first's."""


def explains(root: Finding, finding: Finding) -> bool:
    return root.model == finding.model and finding.rule in all_rules()[root.rule].explains


def merged(findings: Iterable[Finding]) -> list[Finding]:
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


def with_log(in_files: list[Finding], in_log: list[Finding], case: Case) -> tuple[list[Finding], Finding | None]:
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
                else replace(lead.fix, command=logged.fix.command, shell=logged.fix.shell)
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
    overruling = [finding for finding in errors if explains(finding, logged)]
    confirmed = [finding for finding in same if finding.severity is not Severity.NOTE]
    return next(iter(overruling + confirmed + [finding for finding in errors if finding.rule in rivals] + same), None)


def rank(finding: Finding, run: Run) -> tuple[int, int, int]:
    """The firmest comes first; of those, the one about the earliest failure; and of those, the most specific."""
    line = min((evidence.line or 0 for evidence in finding.evidence), default=0)
    starts = (f.lines[0].number for f in run.failures if f.lines[0].number <= line <= f.lines[-1].number)
    return -finding.weight, next(starts, line) if finding.specificity else sys.maxsize, -finding.specificity


def of_the_run(candidates: list[Finding], run: Run) -> list[Finding]:
    """A run fails for one reason. Without an error, warnings stand."""
    ranked = sorted(candidates, key=lambda finding: rank(finding, run))
    errors = [finding for finding in ranked if finding.severity is Severity.ERROR]
    if not errors:
        firm = any(f.weight > Weight.LAST_RESORT and f.severity is Severity.WARNING for f in ranked)
        return merged(finding for finding in ranked if finding.weight > Weight.LAST_RESORT or not firm)
    cause = errors[0]
    quoted = {evidence.line for evidence in cause.evidence}
    texts = [evidence.text for evidence in cause.evidence]
    lines = (f.cause_line for f in run.telling_failures if quoted.isdisjoint(line.number for line in f.lines))
    later = [run.quote(line) for line in lines if line.number > min(filter(None, quoted), default=0)][:50]
    fresh = [e for e in later if not any(t[-60:] in e.text or e.text[-60:] in t for t in texts)]
    consequences = cause.consequences or tuple(fresh[:_MOST_CONSEQUENCES])
    return [replace(cause, consequences=consequences, alternatives=cause.alternatives + _close_second(errors, run))]


def _close_second(ranked: list[Finding], run: Run) -> tuple[Alternative, ...]:
    cause = ranked[0]
    named = {cause.rule, *(other.rule for other in cause.alternatives), *all_rules()[cause.rule].explains}
    for second in ranked[1:]:
        is_level = rank(second, run)[:2] == rank(cause, run)[:2] and second.specificity >= _CLOSE * cause.specificity
        if is_level and second.rule not in named and cause.weight > Weight.LAST_RESORT:
            return (Alternative(second.rule, f"try the fix below first; the other reading is: {second.title}"),)
    return ()
