"""A base for the formats that one reader turns into facts."""

from functools import cached_property
from typing import Generic, TypeVar

from zoodoctor.base.errors import Damaged

from .model import Model

T = TypeVar("T")


class FileModel(Model, Generic[T]):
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
