"""Turns the slips of a config or label map into findings, for the rules that own each kind."""

import re

from zoodoctor.case import Case
from zoodoctor.finding import Finding, Severity
from zoodoctor.project import schema
from zoodoctor.project.document import Document, Slip
from zoodoctor.project.pipeline import Pipeline
from zoodoctor.project.slips import SlipKind
from zoodoctor.prose import sentences
from zoodoctor.readers.log.transcript import Hit
from zoodoctor.rule import Rule, need
from zoodoctor.rules import needs


def slip_finding(rule: Rule, document: Document, slip: Slip, severity: Severity = Severity.ERROR) -> Finding:
    title = f"{document.file.name}, line {slip.evidence[0].line}: {slip.what}"
    fix = sentences(slip.remedy, "--fix does that." if slip.is_mended else None)
    return rule.finding(severity, title, slip.evidence, fix, fault=slip.what)


def config_slips(case: Case, *kinds: SlipKind) -> list[tuple[Pipeline, Slip]]:
    pipelines = need(needs.project(case).pipelines, "no pipeline.config")
    return [(pipeline, slip) for pipeline in pipelines for slip in pipeline.document.slips if slip.kind in kinds]


def enclosing_fields(message: str) -> set[str]:
    """The fields of every message that can lie around this one."""
    outer, pending = set[str](), [message]
    while pending:
        inner = pending.pop()
        fresh = {
            name for name in schema.messages() if {inner, f"{inner}[]"} & set(schema.fields_of(name).values())
        } - outer
        outer |= fresh
        pending += fresh
    return {field for name in outer for field in schema.fields_of(name)}


def is_stray_word(hit: Hit) -> bool:
    """Whether an "unknown field" is really the sign of a lost brace or quote."""
    name, message = hit["field"], hit["message"]
    if name in schema.fields_of(message):
        return False
    is_word = (
        len(name) < 3
        or not re.fullmatch(r"[a-z][a-z0-9_]*", name)
        or name in ("http", "https", "google", "home", "content")
    )
    return is_word or name in enclosing_fields(message)
