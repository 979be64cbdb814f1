"""Turns the actions of fixes into files, and writes the safe ones if --fix was given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from zoodoctor.base import paths
from zoodoctor.base.errors import Refusal
from zoodoctor.base.evidence import Edit
from zoodoctor.training.document import Document

from .actions import Change, NewFile, Written
from .folder import OutputFolder
from .texts import change_of, edited

Action = Edit | NewFile


@dataclass
class Repairs:
    changes: list[Change] = field(default_factory=list)
    written: list[Written] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    write_failure: str | None = None


def repair(
    safe: Sequence[Action],
    for_review: Sequence[Action],
    documents: Sequence[Document],
    folder: OutputFolder | None,
    reserved: Mapping[str, str],
) -> Repairs:
    """`reserved` has the path of each edited document that a command already names."""
    repairs, files, unsafe = Repairs(), [], []
    for document in documents:
        sure, unsure = (
            [a for a in actions if isinstance(a, Edit) and a.file == document.file.shown]
            for actions in (safe, for_review)
        )
        if sure and not document.rests_on_a_guess:
            files.append(edited(document, sure, reserved.get(document.file.shown)))
        if unsure and not document.rests_on_a_guess:
            unsafe.append(edited(document, sure + unsure))
    files += dict.fromkeys(action for action in safe if isinstance(action, NewFile))
    unsafe += dict.fromkeys(action for action in for_review if isinstance(action, NewFile))
    for file in files:
        path = _write(file, folder, repairs) if folder and not repairs.write_failure else None
        if isinstance(file.content, str):
            repairs.changes.append(replace(change_of(file), path=path))
    repairs.changes += [change_of(file, is_safe=False) for file in unsafe if isinstance(file.content, str)]
    if folder:
        repairs.notices += folder.notices
        if not repairs.written and not repairs.write_failure:
            repairs.notices.append(f"There was no safe repair to write into {folder.shown}.")
    return repairs


def _write(file: NewFile, folder: OutputFolder, repairs: Repairs) -> str | None:
    """A folder that cannot be written to ends the writing, and not the diagnosis."""
    content = file.content() if callable(file.content) else file.content
    source = content.encode(errors="replace") if isinstance(content, str) else content
    name = file.name
    if name == "model.bin" and repairs.written:  # under the name that its XML got
        name = paths.base_name(repairs.written[-1].path).removesuffix(".xml") + ".bin"
    if file.replaces and folder.has_reserved(name):
        name = f"{paths.base_name(paths.parent(file.replaces))}-{name}".removeprefix(".-")
    try:
        path = file.path or folder.reserve(name, source)
        folder.write(path, source)
    except Refusal as refusal:
        repairs.write_failure = str(refusal)
        return None
    if file.kind:
        repairs.written.append(Written(file.kind, path))
    return path
