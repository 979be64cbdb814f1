"""The report as Markdown, sized to paste into a GitHub issue."""

import re
from collections.abc import Iterator

from zoodoctor.base.evidence import Evidence
from zoodoctor.base.prose import clipped
from zoodoctor.converters.ovc.command import OVC_CHANGES
from zoodoctor.engine.finding import Finding
from zoodoctor.engine.report import Facts, Report

from .redaction import Shareable, shareable
from .wording import (
    change_state,
    describe_cause,
    describe_tests,
    next_command,
    place,
    run_label,
    shown_changes,
    tabulate_variants,
    tally,
)

_MOST_CHARACTERS = 60_000  # GitHub takes 65,536
_MOST_IN_A_BLOCK = 8_000


def render_markdown(report: Report, redact: bool = True) -> str:
    shared = shareable(report, redact)
    ending = f"<sub>{tally(report)}. {_text(shared.statement)}</sub>"
    kept, size = [], len(ending) + 200
    for block in _blocks(shared):
        size += len(block) + 2
        if size > _MOST_CHARACTERS:
            kept.append("The rest was left out for size. `--html` writes the whole report.")
            break
        kept.append(block)
    return "\n\n".join([*kept, ending])


def _text(text: str) -> str:
    """Inert as Markdown and as HTML, and no mention of a user or an issue."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]", r"\\\g<0>", " ".join(text.split()))
    return re.sub(
        r"[<>&@#]|:(?=//)",
        lambda match: (
            {"<": "&lt;", ">": "&gt;", "&": "&amp;"}.get(match[0]) or f"{match[0]}&#8203;".replace("#&", "\\#&", 1)
        ),
        escaped,
    )


def _fenced(text: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{clipped(text.rstrip(), _MOST_IN_A_BLOCK)}\n{fence}"


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _table(title: str, facts: Facts) -> str:
    return "\n".join(
        [f"| {title} | |", "| --- | --- |", *(f"| {_text(label)} | {_text(value)} |" for label, value in facts)]
    )


def _blocks(shared: Shareable) -> Iterator[str]:
    report = shared.report
    yield f"## zoodoctor: {_text(report.verdict)}"
    if report.alarms:
        yield from (f"**{label}:** {_text(text)}" for label, text in describe_cause(report.alarms[0]))
        yield f"**Signature:** `{report.signature}`"
    if command := next_command(report):
        yield f"{command[0]}:\n\n{_fenced(command[1], 'sh')}"
        if report.ovc_command and command[1] == report.command:
            yield f"Or, with current OpenVINO and no JSON. {_text(OVC_CHANGES)}\n\n{_fenced(report.ovc_command, 'sh')}"
    facts = report.summary + ((("Fingerprint", report.fingerprint),) if report.fingerprint else ())
    yield from [_table("Found", facts)] if facts else []
    if rows := tabulate_variants(report.verification.variants if report.verification else ()):
        yield "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ("---",) * 4, *rows[1:]))
    yield from (f"> {_text(notice)}" for notice in report.notices)
    yield from (_finding(finding, (command[1] if command else None, report.command)) for finding in report.findings)
    for change in shown_changes(report):
        mark = " (altered by redaction)" if change.name in shared.altered else ""
        mark += "" if change.is_safe else f" ({change_state(change)})"
        yield f"### Repair of {_text(change.name)}{mark}\n\n{_fenced(change.diff, 'diff')}"
    for change in report.changes:
        if (
            change.kind == "replacement-config"
            and change.name not in shared.altered
            and len(change.content) < _MOST_IN_A_BLOCK
        ):
            yield _folded("The regenerated JSON", _fenced(change.content, "json"))
    environments = [_table("The logged run", report.failed_run)] if report.failed_run else []
    yield _folded("Environment", "\n\n".join([*environments, _table("Where zoodoctor ran", report.this_machine)]))
    if report.operations:
        yield _folded("Operations", _text(", ".join(f"{name} {count}" for name, count in report.operations)))


def _quoted(evidence: tuple[Evidence, ...]) -> str:
    return _fenced("\n".join(f"{place(item)}: {item.text}" for item in evidence), "text")


def _finding(finding: Finding, shown_above: tuple[str | None, ...]) -> str:
    parts = [
        f"### {finding.severity.value} `{finding.rule}`",
        f"**{_text(finding.title)}**",
        _text(finding.detail),
        _quoted(finding.evidence),
        _text(describe_tests(finding)),
    ]
    parts += [f"These errors follow from it:\n\n{_quoted(finding.consequences)}"] if finding.consequences else []
    parts += [f"It may also be `{other.rule}`. To tell, {_text(other.step)}." for other in finding.alternatives]
    parts.append(f"**Fix:** {_text(finding.fix.summary)}")
    parts += [f"**Does not help:** {_text(finding.fix.avoid)}"] if finding.fix.avoid else []
    parts += (
        [f"{run_label(finding.fix)}:", _fenced(finding.fix.command, "sh")]
        if finding.fix.command and finding.fix.command not in shown_above
        else []
    )
    return "\n\n".join(filter(None, parts))
