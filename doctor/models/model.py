"""The protocol that every model format fits, and how the formats are found."""

import importlib
import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from zoodoctor.base.errors import Damaged
from zoodoctor.readers.files import File
from zoodoctor.readers.graph import Node, Shape, format_shape
from zoodoctor.readers.weight_range import StoredWeight

from . import formats
from .input_range import InputRange


@dataclass(frozen=True)
class Port:
    """An input or an output, under the name that a user knows it by."""

    name: str
    dtype: str | None = None
    shape: Shape | None = None
    layout: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.dtype} {format_shape(self.shape)} {self.layout}".strip() if self.dtype else self.name


class Model(Protocol):
    """Making one reads nothing. A damaged model has no inputs, outputs or operations."""

    file: File

    def __init__(self, file: File) -> None: ...

    @staticmethod
    def recognises(file: File) -> bool: ...

    @property
    def description(self) -> str:
        """A few words, as in "IR version 11, 280 layers"."""

    @property
    def path(self) -> Path:
        """What a converter or a loader is given."""

    @property
    def inputs(self) -> Sequence[Port]: ...

    @property
    def outputs(self) -> Sequence[Port]: ...

    @property
    def operations(self) -> Sequence[Node]:
        """The operations that the outputs depend on."""

    @property
    def signatures(self) -> Sequence[str]: ...

    @property
    def damage(self) -> Damaged | None: ...

    def find_input_range(self) -> InputRange | None:
        """Return the range of values that it expects for a picture, if the model itself shows that."""

    def list_kernels(self) -> Iterable[StoredWeight]:
        """Return where its kernels and tables are stored, if they can be read without running anything."""


@cache
def list_formats() -> tuple[type[Model], ...]:
    modules = pkgutil.iter_modules(formats.__path__, f"{formats.__name__}.")
    return tuple(importlib.import_module(module.name).FORMAT for module in modules)


def open_model(file: File) -> Model | None:
    return next((kind(file) for kind in list_formats() if kind.recognises(file)), None)
