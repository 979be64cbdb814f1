"""The repairs of text files, each with its diff."""

import difflib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..case import Case
from ..conversion.command import JSON_NAME
from ..conversion.plan import Plan
from ..diagnosis import Change
from ..errors import Damaged
from ..finding import Edit, Finding
from ..project.document import Document
from ..project.project import Project
from ..readers.files import File


@dataclass(frozen=True)
class TextRepair:
    change: Change
    file_name: str
    source: File | None = None


def text_repairs(case: Case, findings: list[Finding]) -> Iterator[TextRepair]:
    project = case.project
    if project is None:
        return
    edits = [edit for finding in findings for edit in finding.edits]
    blamed = {evidence.file for finding in findings for evidence in finding.evidence} | {edit.file for edit in edits}
    for pipeline in project.pipelines:
        if pipeline.shown in blamed:
            yield from _document(pipeline.document, "pipeline-config", edits, context=2)
    for labels in project.training.label_maps.values():
        if labels.document.file.shown in blamed:
            # No context, so that a shared report names no class that the fault does not touch.
            yield from _document(labels.document, "label-map", edits, context=0)
    if any(finding.rule == "checkpoint-state-stale" for finding in findings):
        yield from _states(project)
    if case.plan:
        yield from _replacement_json(case.plan)


def _diff(name: str, before: str, after: str, context: int) -> str:
    lines = difflib.unified_diff(
        before.splitlines(), after.splitlines(), name, f"{name} (repaired)", n=context, lineterm=""
    )
    return "\n".join(lines)


def applied(text: str, edits: Iterable[Edit]) -> str:
    """Where two edits overlap, the first that was asked for stands."""
    kept: list[Edit] = []
    for edit in dict.fromkeys(edits):
        if not any(edit.start < other.end and other.start < edit.end for other in kept):
            kept.append(edit)
    for edit in sorted(kept, key=lambda edit: (edit.start, edit.end), reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def _document(document: Document, kind: str, edits: list[Edit], context: int) -> Iterator[TextRepair]:
    file = document.file
    text = applied(document.text, (edit for edit in edits if edit.file == file.shown))
    if text != document.original or any(slip.is_mended for slip in document.slips):
        diff = (
            _diff(file.shown, document.original, text, context) or "The text is the same; it is saved as plain UTF-8."
        )
        yield TextRepair(Change(kind, file.shown, diff, text), file.name, file)


def _states(project: Project) -> Iterator[TextRepair]:
    for file, state in project.states.items():
        present = sorted(project.checkpoints_in(file.path.parent), key=lambda checkpoint: checkpoint.step or 0)
        names = [json.dumps(found.prefix.name, ensure_ascii=False) for found in present if found.weights]
        if names and project.is_stale(file):
            text = f"model_checkpoint_path: {names[-1]}\n" + "".join(
                f"all_model_checkpoint_paths: {name}\n" for name in names
            )
            before = "" if isinstance(state, Damaged) else state.text
            yield TextRepair(
                Change("checkpoint-state", file.shown, _diff(file.shown, before, text, 1), text), file.name, file
            )


def _replacement_json(plan: Plan) -> Iterator[TextRepair]:
    if plan.cure is None:
        return
    given = plan.given.json if plan.given else None
    text = json.dumps(plan.cure.json, indent=4) + "\n"
    diff = _diff(given.name, json.dumps(given.content, indent=4), text, 2) if given else ""
    yield TextRepair(Change("replacement-config", given.name if given else JSON_NAME, diff, text), JSON_NAME)
