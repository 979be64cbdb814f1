"""A place in the user's files, and a change to one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Evidence:
    file: str
    line: int | None
    text: str
    context: tuple[tuple[int, str], ...] = ()


@dataclass(frozen=True)
class Edit:
    """A change to a span of a config's or label map's text."""

    file: str
    start: int
    end: int
    text: str
