"""The report as one self-contained page for a ticket."""

import base64
import hashlib
import json
from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from zoodoctor.base.prose import clip_text
from zoodoctor.converters.ovc.command import OVC_CHANGES
from zoodoctor.engine.catalogue import load_rules
from zoodoctor.engine.report import Report, Status

from . import layout, wording
from .redaction import make_shareable

_TEMPLATES = Path(__file__).parent / "templates"
_MOST_BYTES = 950_000
_MOST_IN_A_FILE = 40_000
_SAVED_NAMES = {
    "replacement-config": "custom_operations.json",
    "pipeline-config": "pipeline.config",
    "checkpoint-state": "checkpoint",
}
"""A label map is not among them: in full it would name every class."""


def render_html(report: Report, redact: bool = True) -> str:
    changes = [
        replace(
            c, diff=clip_text(c.diff, _MOST_IN_A_FILE), content=c.content if len(c.content) < _MOST_IN_A_FILE else ""
        )
        for c in report.changes
    ]
    shown = replace(report, changes=tuple(changes))
    while (
        len((page := _render_template(shown, redact)).encode(errors="replace")) > _MOST_BYTES
        and len(shown.findings + shown.changes) > 2
    ):
        notice = "Some findings and repairs were left out to keep this page small. --format json has them all."
        halves = {
            name: items[: (len(items) + 1) // 2]
            for name, items in (("findings", shown.findings), ("changes", shown.changes))
        }
        shown = replace(shown, notices=(*report.notices, notice), **halves)  # type: ignore[arg-type]
    return page


def _render_template(report: Report, redact: bool) -> str:
    shared = make_shareable(report, redact)
    report = shared.report
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = lambda text: (
        "data:text/plain;base64," + base64.b64encode(text.encode(errors="replace")).decode()
    )
    script = (_TEMPLATES / "copy.js").read_text(encoding="utf-8")
    embedded = (
        json.dumps(report.to_dict(), indent=1).replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026")
    )
    return environment.get_template("report.html.jinja").render(
        report=report,
        shared=shared,
        cause=next(iter(report.alarms), None),
        command=wording.find_next_command(report),
        changes=[
            change
            for change in report.changes
            if change in wording.list_shown_changes(report) or change.kind == "replacement-config"
        ],
        saved_names=_SAVED_NAMES,
        explanations={finding.rule: load_rules()[finding.rule].explanation() for finding in report.findings},
        checks={status.value: report.with_status(status) for status in Status},
        drawing=layout.lay_out(report.sketch) if report.sketch else None,
        box_size=(layout.BOX_WIDTH, layout.BOX_HEIGHT),
        wording=wording,
        ovc_changes=OVC_CHANGES,
        style=Markup((_TEMPLATES / "report.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        embedded=Markup(embedded),
    )
