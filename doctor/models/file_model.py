"""A base for the formats that one reader turns into facts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from zoodoctor.base.errors import Damaged
from zoodoctor.readers.files import File
from zoodoctor.readers.graph import Node
from zoodoctor.readers.weight_range import StoredWeight

from .input_range import InputRange
from .model import Port

T = TypeVar("T")


@dataclass(eq=False)
class FileModel(Generic[T]):
    file: File

    def read(self) -> T:
        """Raises Damaged."""
        raise NotImplementedError

    @cached_property
    def _reading(self) -> T | Damaged:
        try:
            return self.read()
        except Damaged as damage:
            return damage

    @property
    def content(self) -> T | None:
        return None if isinstance(self._reading, Damaged) else self._reading

    @property
    def damage(self) -> Damaged | None:
        return self._reading if isinstance(self._reading, Damaged) else None

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def inputs(self) -> Sequence[Port]:
        return ()

    @property
    def outputs(self) -> Sequence[Port]:
        return ()

    @property
    def operations(self) -> Sequence[Node]:
        return ()

    @property
    def signatures(self) -> Sequence[str]:
        return ()

    def find_input_range(self) -> InputRange | None:
        return None

    def list_kernels(self) -> Iterable[StoredWeight]:
        return ()
