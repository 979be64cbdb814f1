"""From edits to whole repaired files, and their diffs."""

import difflib
from collections.abc import Iterable

from zoodoctor.base.evidence import Edit
from zoodoctor.training.document import Document

from .actions import Change, NewFile


def applied(text: str, edits: Iterable[Edit]) -> str:
    """Where two edits overlap, the first that was asked for stands."""
    kept: list[Edit] = []
    for edit in dict.fromkeys(edits):
        if not any(edit.start < other.end and other.start < edit.end for other in kept):
            kept.append(edit)
    for edit in sorted(kept, key=lambda edit: (edit.start, edit.end), reverse=True):
        text = text[: edit.start] + edit.text + text[edit.end :]
    return text


def edited(document: Document, edits: Iterable[Edit], path: str | None = None) -> NewFile:
    file = document.file
    # A label map gets no context, so that a shared report names no class that the fault does not touch.
    kind, context = ("label-map", 0) if document.is_label_map else ("pipeline-config", 2)
    return NewFile(kind, file.name, applied(document.text, edits), file.shown, document.original, context, path)


def change_of(file: NewFile, is_safe: bool = True) -> Change:
    name, text, diff = file.replaces or file.name, str(file.content), ""
    if file.before is not None:
        lines = difflib.unified_diff(
            file.before.splitlines(), text.splitlines(), name, f"{name} (repaired)", n=file.context_lines, lineterm=""
        )
        is_resaved = file.kind != "replacement-config"
        diff = "\n".join(lines) or "The text is the same; it is saved as plain UTF-8." * is_resaved
    return Change(file.kind, name, diff, text, is_safe=is_safe)
