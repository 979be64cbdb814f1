"""Reads each file once, and remembers what came of it."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from zoodoctor.base.errors import Damaged

from .files import File
from .folder import list_folder
from .sniff import identify

T = TypeVar("T")


class FileCache:
    def __init__(self, root: Path, root_display_path: str) -> None:
        self.root, self.root_display_path = root, root_display_path
        self._files: dict[Path, File] = {}
        self._listings: dict[Path, list[File]] = {}
        self._readings: dict[tuple[Path, object], Any] = {}

    def format_path(self, path: Path) -> str:
        """Return a path as the user would type it."""
        if path.is_relative_to(self.root):
            inner = str(path.relative_to(self.root))
            if inner == ".":
                return self.root_display_path
            return inner if self.root_display_path == "." else os.path.join(self.root_display_path, inner)
        here = Path.cwd()
        return str(path.relative_to(here) if path.is_relative_to(here) else path)

    def format_inner_path(self, path: Path) -> str:
        """Return a path from the examined folder, where it lies within."""
        if path != self.root and path.is_relative_to(self.root):
            return str(path.relative_to(self.root))
        return self.format_path(path)

    def add(self, file: File) -> File:
        return self._files.setdefault(file.path, file)

    def get_file(self, path: Path) -> File:
        return self._files.get(path) or self.add(identify(path, self.format_path(path)))

    def get_file_named(self, text: str) -> File:
        path = Path(os.path.abspath(text))
        return self._files.get(path) or self.add(identify(path, text))

    def list_files_in(self, folder: Path) -> list[File]:
        if folder not in self._listings:
            self._listings[folder] = [
                self.add(file) for file in list_folder(folder, self.format_path(folder), False).files
            ]
        return self._listings[folder]

    @property
    def opened(self) -> list[File]:
        return list(self._files.values())

    def read_once(self, file: File, reader: Callable[[File], T]) -> T | Damaged:
        key = (file.path, reader)
        if key not in self._readings:
            try:
                self._readings[key] = reader(file)
            except Damaged as damage:
                self._readings[key] = damage
        result: T | Damaged = self._readings[key]
        return result


def list_names(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except (OSError, ValueError):
        return []
