"""Works out every safe repair, and writes them if --fix was given."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ..case import Case
from ..children import ChildFailed, Children
from ..conversion.command import FROZEN_NAME
from ..diagnosis import Change, Written
from ..finding import Finding
from .folder import OutputFolder
from .freezing import NotFrozen, freeze, wanted_freezing
from .meta_graph import with_collections
from .texts import text_repairs


@dataclass
class Repairs:
    changes: list[Change] = field(default_factory=list)
    written: list[Written] = field(default_factory=list)
    for_conversion: dict[str, str] = field(default_factory=dict)
    """The written files that the conversion command uses, by kind."""
    notices: list[str] = field(default_factory=list)
    can_freeze: bool = False


def repair(case: Case, findings: list[Finding], children: Children, also: dict[str, Path] | None = None) -> Repairs:
    """`also` names further files to keep: the parts of an IR."""
    repairs = Repairs()
    texts = list(text_repairs(case, findings))
    folder = OutputFolder(case.options.fix, case.input_paths) if case.options.fix else None
    converted_with = case.export.pipeline.document.file if case.export and case.export.pipeline else None
    used_names: set[str] = set()
    for text in texts:
        change, name = text.change, text.file_name
        if name in used_names and text.source:
            name = f"{text.source.path.parent.name}-{name}"
        used_names.add(name)
        if folder:
            change = replace(change, path=(path := folder.write(name, change.content.encode(errors="replace"))))
            repairs.written.append(Written(change.kind, path))
            if text.source in (None, converted_with):
                repairs.for_conversion[change.kind] = path
        repairs.changes.append(change)
    if folder and any(finding.rule == "empty-variable-collections" for finding in findings):
        _rebuild_collections(case, folder, repairs)
    _freeze(case, folder, children, repairs)
    if folder:
        written = [folder.write(name, path) for name, path in (also or {}).items()]
        repairs.written += [Written("ir", path) for path in written if path.endswith(".xml")]
        repairs.notices += folder.notices
        if not repairs.written:
            repairs.notices.append(f"There was no safe repair to write into {folder.shown}.")
    return repairs


def _rebuild_collections(case: Case, folder: OutputFolder, repairs: Repairs) -> None:
    exports = [case.export, *(case.project.exports if case.project else ())]
    models = [model for export in exports if export for model in export.models if model.lacks_collections]
    for model in models[:1]:
        repairs.written.append(Written("meta-graph", folder.write(model.file.name, with_collections(model))))


def _freeze(case: Case, folder: OutputFolder | None, children: Children, repairs: Repairs) -> None:
    try:
        freezing = wanted_freezing(case)
        repairs.can_freeze = freezing is not None
        if freezing and folder:
            repairs.for_conversion["frozen-graph"] = path = folder.write(FROZEN_NAME, freeze(freezing, children))
            repairs.written.append(Written("frozen-graph", path))
    except (NotFrozen, ChildFailed) as reason:
        if folder and case.model:
            said = f" ({reason.last_words})" if isinstance(reason, ChildFailed) and reason.last_words else ""
            repairs.notices.append(f"{case.model.file.shown} was not frozen: {reason}{said}.")
