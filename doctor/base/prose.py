"""Small helpers for the sentences of findings."""

import difflib
from collections.abc import Iterable


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 4, joiner: str = "and") -> str:
    names = list(dict.fromkeys(str(item) for item in items))
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most} more"]
    return f"{', '.join(names[:-1])} {joiner} {names[-1]}" if len(names) > 1 else "".join(names)


def clipped(text: str, most: int = 300) -> str:
    return text if len(text) <= most else text[: most - 4] + " ..."


def nearest(name: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    return next(iter(difflib.get_close_matches(name[:300], list(known), 1, cutoff)), None)


def sentences(*parts: str | None) -> str:
    return " ".join(part for part in parts if part)


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))
