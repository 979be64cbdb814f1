"""Follow the paths in a training config to the files they name."""

import glob
import os
import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from .. import places
from ..readers.textproto import Field
from .checkpoints import PART_SUFFIX
from .pipeline import PLACEHOLDER_WORD, Pipeline
from .shelf import names_in

_PLACEHOLDER = re.compile(rf"(?i){PLACEHOLDER_WORD}|^/?path[/_]to[/_]|\$\{{\w+\}}|<[\w -]+>|YOUR_GCS_BUCKET")
_FOLDERS_ABOVE = 4


class Status(Enum):
    FOUND = auto()
    MISSING = auto()
    UNANCHORED = auto()
    """Relative, and nothing shows which folder it is relative to."""
    FOREIGN = auto()
    PLACEHOLDER = auto()


@dataclass(frozen=True)
class Reference:
    pipeline: Pipeline
    field: Field
    status: Status
    base: Path
    matches: tuple[Path, ...] = ()
    """For a checkpoint, its prefix as written, if anything of that name exists."""

    @property
    def text(self) -> str:
        return self.field.text

    @property
    def is_checkpoint(self) -> bool:
        return self.field.name == "fine_tune_checkpoint"

    @property
    def names_folder(self) -> bool:
        return self.status is Status.FOUND and os.path.isdir(self.target)

    @property
    def target(self) -> Path:
        return Path(os.path.abspath(self.base / places.slashed(self.text).replace("\0", "")))

    def spelling_of(self, path: Path) -> str:
        """Another file's path, written as this one is: absolute, or relative to the same folder."""
        is_absolute = places.is_absolute(self.text) and self.status is not Status.PLACEHOLDER
        return places.slashed(str(path) if is_absolute else os.path.relpath(path, self.base))


def is_placeholder(path: str) -> bool:
    return bool(_PLACEHOLDER.search(path))


def resolve(pipeline: Pipeline, root: Path) -> list[Reference]:
    """Relative paths are tried from the project and from the working directory."""
    folder = pipeline.document.file.path.parent
    inside = [path for path in (folder, *folder.parents) if path.is_relative_to(root)]
    bases = list(dict.fromkeys([*inside[::-1], Path.cwd(), folder, *folder.parents[:_FOLDERS_ABOVE]]))
    relative = [field for field in pipeline.path_fields if not places.is_absolute(field.text)]

    def fit(base: Path) -> tuple[int, int]:
        first_folders = (places.slashed(field.text).removeprefix("./").partition("/") for field in relative)
        begun = sum(bool(rest) and name != ".." and os.path.isdir(base / name) for name, _, rest in first_folders)
        return sum(bool(_matches(field, base)) for field in relative), begun * (base in inside)

    bases.sort(key=fit, reverse=True)
    is_anchored = any(fit(bases[0]))
    references = [_reference(pipeline, field, bases, root, is_anchored) for field in pipeline.path_fields]
    if any(r.status is Status.FOUND and places.is_absolute(r.text) for r in references):
        # One absolute path that exists shows that the config was written for this machine.
        return [replace(r, status=Status.MISSING) if _is_local_spelling(r) else r for r in references]
    return references


def _is_local_spelling(reference: Reference) -> bool:
    top = Path(*reference.target.parts[:3])
    return reference.status is Status.FOREIGN and reference.text.startswith("/") and os.path.isdir(top)


def _reference(pipeline: Pipeline, field: Field, bases: list[Path], root: Path, is_anchored: bool) -> Reference:
    missing = Reference(pipeline, field, Status.MISSING, bases[0])
    text = field.text
    if places.is_remote(text) or (places.is_windows(text) and os.name != "nt"):
        return replace(missing, status=Status.PLACEHOLDER if is_placeholder(text) else Status.FOREIGN)
    for base in bases:
        if matches := _matches(field, base):
            return Reference(pipeline, field, Status.FOUND, base, tuple(matches))
    if is_placeholder(text):
        return replace(missing, status=Status.PLACEHOLDER)
    if text.startswith("~") or not places.is_absolute(text):
        return missing if is_anchored or text.startswith("~") else replace(missing, status=Status.UNANCHORED)
    deepest = next(parent for parent in (missing.target, *missing.target.parents) if os.path.isdir(parent))
    is_here = deepest.is_relative_to(root) or (len(deepest.parts) > 2 and deepest in missing.target.parents[:2])
    return missing if is_here else replace(missing, status=Status.FOREIGN)


def _matches(field: Field, base: Path) -> list[Path]:
    text = places.slashed(field.text).replace("\0", "")
    target = Path(os.path.abspath(base / text))
    if os.path.exists(target):
        return [target]
    if field.name == "fine_tune_checkpoint":
        parts = (name for name in names_in(target.parent) if name.startswith(target.name))
        rests = (name[len(target.name) :] for name in parts)
        return [target] if any(PART_SUFFIX.fullmatch(r) or re.fullmatch(r"-\d{5}-of-\d{5}", r) for r in rests) else []
    if field.name != "input_path" or not re.search(r"[*?\[]", text) or text.count("*") > 4:
        return []
    folder, pattern = (target.parent, target.name) if os.path.isdir(target.parent) else (base, text)
    return sorted(Path(os.path.abspath(path)) for path in glob.glob(os.path.join(glob.escape(str(folder)), pattern)))
