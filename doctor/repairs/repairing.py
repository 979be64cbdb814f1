"""Works out every safe repair, and writes them if --fix was given."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ..case import Case
from ..children import ChildFailed, Children
from ..conversion.command import FROZEN_NAME
from ..diagnosis import Change, Written
from ..errors import Refusal
from ..finding import Finding
from .folder import OutputFolder
from .freezing import NotFrozen, freeze, wanted_freezing
from .meta_graph import with_collections
from .texts import TextRepair, text_repairs


@dataclass
class Repairs:
    changes: list[Change]
    written: list[Written] = field(default_factory=list)
    for_conversion: dict[str, str] = field(default_factory=dict)
    """The written files that the conversion command uses, by kind."""
    notices: list[str] = field(default_factory=list)
    can_freeze: bool = False
    write_failure: str | None = None


def repair(case: Case, findings: list[Finding], children: Children, ir_parts: dict[str, Path]) -> Repairs:
    """A folder that cannot be written to ends the writing, and not the diagnosis."""
    texts = list(text_repairs(case, findings))
    repairs = Repairs([text.change for text in texts])
    folder = OutputFolder(case.options.fix, case.input_paths) if case.options.fix else None
    if folder is None:
        _freeze(case, None, children, repairs)
        return repairs
    try:
        _write_texts(case, texts, folder, repairs)
        if any(finding.rule == "empty-variable-collections" for finding in findings):
            _rebuild_collections(case, folder, repairs)
        _freeze(case, folder, children, repairs)
        parts = [folder.write(name, path) for name, path in ir_parts.items()]
        repairs.written += [Written("ir", path) for path in parts if path.endswith(".xml")]
    except Refusal as refusal:
        repairs.write_failure = str(refusal)
    repairs.notices += folder.notices
    if not repairs.written and not repairs.write_failure:
        repairs.notices.append(f"There was no safe repair to write into {folder.shown}.")
    return repairs


def _write_texts(case: Case, texts: list[TextRepair], folder: OutputFolder, repairs: Repairs) -> None:
    converted_with = case.export.pipeline.document.file if case.export and case.export.pipeline else None
    used_names: set[str] = set()
    for index, text in enumerate(texts):
        change, name = text.change, text.file_name
        if name in used_names and text.source:
            name = f"{text.source.path.parent.name}-{name}"
        used_names.add(name)
        path = folder.write(name, change.content.encode(errors="replace"))
        repairs.changes[index] = replace(change, path=path)
        repairs.written.append(Written(change.kind, path))
        if text.source in (None, converted_with):
            repairs.for_conversion[change.kind] = path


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
