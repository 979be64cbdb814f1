"""List the files below a folder that could belong to a model."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from zoodoctor.base import limits, progress
from zoodoctor.base.errors import Refusal

from .files import File
from .sniff import identify

_SKIPPED_FOLDERS = frozenset(
    {"__pycache__", "__MACOSX", "node_modules", "site-packages", "dist-packages", "test_data", "testdata"}
)
_SKIPPED_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".mp4", ".avi", ".py", ".pyc", ".so", ".dll")
_CHECKPOINT_PARTS = (".index", ".meta", ".data-")
"""The files of a checkpoint whose prefix is its folder."""
_CHECKOUT_TEMPLATES = ("samples", "configs", "data", "g3doc")
_OTHER_RESEARCH = (
    "attention_ocr",
    "audioset",
    "deeplab",
    "delf",
    "lfads",
    "lstm_object_detection",
    "slim",
    "vid2depth",
)


@dataclass
class Listing:
    files: list[File] = field(default_factory=list)
    passed_over: dict[Path, str] = field(default_factory=dict)
    """What could not be read, each with a sentence that says why."""


def list_folder(root: Path, display_path: str, deep: bool = True) -> Listing:
    listing = Listing()
    pending = [(root, display_path, 0)]
    visited = {os.path.realpath(root)}
    entries_seen = 0
    while pending:
        folder, folder_shown, depth = pending.pop(0)
        limits.enforce_count_limit(display_path, depth, limits.FOLDER_DEPTH, "levels of folders")
        progress.announce(f"Looking through {folder_shown}")
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: (entry.is_symlink(), entry.name))
        except OSError as error:
            listing.passed_over[folder] = f"{folder_shown} cannot be read: {error.strerror}."
            continue
        entries_seen += len(entries)
        limits.enforce_count_limit(display_path, entries_seen, limits.FOLDER_ENTRIES, "files and folders")
        for entry in entries:
            is_hidden = entry.name.startswith(".") and not entry.name.startswith(_CHECKPOINT_PARTS)
            if is_hidden or entry.name.lower().endswith(_SKIPPED_SUFFIXES):
                continue
            path = folder / entry.name
            entry_shown = entry.name if folder_shown == "." else os.path.join(folder_shown, entry.name)
            if not os.path.isdir(path):
                try:
                    listing.files.append(identify(path, entry_shown))
                except Refusal as refusal:
                    listing.passed_over[path] = str(refusal)
            elif deep and not _holds_no_user_files(path):
                real = os.path.realpath(path)
                if Path(os.path.realpath(folder)).is_relative_to(real):
                    listing.passed_over[path] = f"{entry_shown} is a link that leads back to a folder above it."
                elif real not in visited:
                    visited.add(real)
                    pending.append((path, entry_shown, depth + 1))
    return listing


def _holds_no_user_files(folder: Path) -> bool:
    """Environments and caches; and what a clone of tensorflow/models brings along."""
    if folder.name in _SKIPPED_FOLDERS or any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta")):
        return True
    if folder.name != "object_detection" and os.path.exists(folder.parent / "object_detection/protos/pipeline.proto"):
        return folder.parent.name == "research" and (folder.name in _OTHER_RESEARCH or (folder / "README.md").exists())
    if folder.name in ("official", "orbit", "community", "tutorials"):
        return os.path.exists(folder.parent / "research/object_detection/protos/pipeline.proto")
    return folder.name in _CHECKOUT_TEMPLATES and os.path.exists(folder.parent / "protos" / "pipeline.proto")
