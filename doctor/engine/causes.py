"""Joins what a log says with what the files show, and one fault in several places into one finding."""

from collections.abc import Iterable
from dataclasses import replace

from .case import Case
from .catalogue import load_rules
from .finding import Applicability, Confidence, Finding, Fix, Severity
from .rule import Stage

_MOST_EVIDENCE = 8
_MOST_FINDINGS_A_RULE = 20


def explains(root: Finding, finding: Finding) -> bool:
    return root.model == finding.model and finding.rule in load_rules()[root.rule].explains


def merge_duplicates(findings: Iterable[Finding]) -> list[Finding]:
    """One fault seen in several files is one finding."""
    by_fault: dict[tuple[str, str, str], Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.severity.rank):
        key = (finding.rule, finding.dedup_key or finding.title, finding.model)
        if first := by_fault.get(key):
            evidence = tuple(dict.fromkeys(first.evidence + finding.evidence))[:_MOST_EVIDENCE]
            by_fault[key] = replace(first, evidence=evidence, fix=_merge_actions(first.fix, finding.fix))
        elif sum(rule == finding.rule for rule, *_ in by_fault) < _MOST_FINDINGS_A_RULE:
            by_fault[key] = finding
    return list(by_fault.values())


def _merge_actions(fix: Fix, other: Fix) -> Fix:
    """Merge two fixes. A safe repair is kept apart from one that needs review."""
    if other.applicability is fix.applicability:
        return replace(fix, action=tuple(dict.fromkeys(fix.action + other.action)))
    if not other.action or fix.applicability is Applicability.SAFE:
        return fix
    return replace(fix, action=other.action, applicability=other.applicability)


def merge_log_findings(
    in_files: list[Finding], in_log: list[Finding], case: Case
) -> tuple[list[Finding], Finding | None]:
    """Join each finding in the log with the finding in the files that explains it. Return the log's cause too."""
    findings, merged = list(in_files), []
    for logged in in_log:
        leading = [finding for finding in findings if not finding.model]
        twin = None if case.log_contradiction else _find_counterpart(logged, leading, case)
        if twin:
            findings.remove(twin)
        merged.append(_merge(logged, twin) if twin else logged)
        findings.append(merged[-1])
    return findings, next(iter(merged), None)


def _merge(logged: Finding, in_files: Finding) -> Finding:
    if in_files.severity is Severity.NOTE:  # it only describes the files; the log tells what went wrong
        lead = replace(logged, detail=f"{in_files.title}.")
    else:
        lead = replace(in_files, confidence=Confidence.CERTAIN)
    fix = lead.fix
    if in_files.rule == logged.rule and not (fix.command or fix.converts):
        fix = replace(fix, command=logged.fix.command, shell=logged.fix.shell)
    return replace(
        lead,
        severity=min(in_files.severity, logged.severity, key=lambda severity: severity.rank),
        evidence=tuple(dict.fromkeys(in_files.evidence + logged.evidence)),
        consequences=logged.consequences,
        fix=_merge_actions(fix, in_files.fix),
        focus=in_files.focus,
    )


def _find_counterpart(logged: Finding, in_files: list[Finding], case: Case) -> Finding | None:
    """Return the finding in the files that confirms the log's, or that settles which of its causes it is."""
    errors = [finding for finding in in_files if finding.severity is Severity.ERROR]
    rivals = {alternative.rule for alternative in logged.alternatives}
    same = [finding for finding in in_files if finding.rule == logged.rule]
    overruling = [finding for finding in errors if explains(finding, logged)]
    confirmed = [finding for finding in same if finding.severity is not Severity.NOTE]
    if not load_rules()[logged.rule].names_a_cause and case.run and case.run.is_conversion:
        # The log does not say why, and the files show what the converter cannot take.
        overruling += [
            finding for finding in errors if load_rules()[finding.rule].stage in (Stage.GRAPH, Stage.CONVERSION)
        ]
    return next(iter(overruling + confirmed + [finding for finding in errors if finding.rule in rivals] + same), None)
