"""Model Optimizer's replacement JSON, with the line of each name."""

import json
import re
from dataclasses import dataclass
from typing import Any

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged, Refusal

from .files import File
from .text import decode

Entry = dict[str, Any]
_MISTAKES = {
    ("//", "/*", "#"): "it has a comment, and JSON allows none",
    ("```",): "it has a Markdown fence around it",
    ("“", "”", "‘", "’"): "it has typographic quotes in place of straight ones",
    ("'",): "it has single quotes in place of double ones",
    ("True", "False", "None"): "it has Python's spelling of true, false or null",
}


@dataclass(frozen=True, eq=False)
class ReplacementJson:
    name: str
    """How evidence refers to it."""
    content: Any
    text: str | None = None
    """The file's text, or None for a file that is known only by its name."""
    encoding_trouble: str | None = None

    @property
    def entries(self) -> list[Entry]:
        return [entry for entry in self.content if isinstance(entry, dict)] if isinstance(self.content, list) else []

    def find_line(self, entry: Entry | None, value: object = None) -> int | None:
        """Return the line of a string within an entry, else of the entry's id, else of its start."""
        if self.text is None:
            return None
        start, end = self._find_span(self.text, entry)
        for wanted in (value, entry.get("id") if entry else None):
            if isinstance(wanted, str):
                for spelling in (json.dumps(wanted, ensure_ascii=False), json.dumps(wanted), wanted):
                    if (found := self.text.find(spelling, start, end)) >= 0:
                        return self.text.count("\n", 0, found) + 1
        return self.text.count("\n", 0, start) + 1

    def _find_span(self, text: str, entry: Entry | None) -> tuple[int, int]:
        position = text.find("[") + 1
        if entry is not None and isinstance(self.content, list):
            for item in self.content:
                start = len(text) - len(text[position:].lstrip(" \t\r\n,"))
                position = json.JSONDecoder().raw_decode(text, start)[1]
                if item is entry:
                    return start, position
        return 0, len(text)


def read_replacement_json(file: File) -> ReplacementJson:
    decoded = decode(file.read(limits.CONFIG_BYTES, "a replacement JSON"))
    depth = 0
    for bracket in re.findall(r'"(?:[^"\\\n]|\\.)*"?|([\[\]{}])', decoded.text):
        if bracket:
            depth += 1 if bracket in ("[", "{") else -1
        limits.enforce_count_limit(file.display_path, depth, limits.NESTING, "levels of nesting")
    try:
        content = json.loads(decoded.text)
    except json.JSONDecodeError as error:
        before = decoded.text[: error.pos].rstrip()
        if before.endswith(",") and decoded.text[error.pos : error.pos + 1] in ("]", "}"):
            raise Damaged("a comma follows the last item", before.count("\n") + 1) from None
        rest = decoded.text[error.pos :]
        errors = (what for starts, what in _MISTAKES.items() if rest.startswith(starts))
        reason = next(errors, f"{error.msg} at column {error.colno}") if decoded.text.strip() else "the file is empty"
        raise Damaged(reason, error.lineno) from None
    except ValueError as error:
        raise Refusal(f"{file.display_path} cannot be read: {error}") from None
    if isinstance(content, list):
        limits.enforce_count_limit(file.display_path, len(content), limits.JSON_ENTRIES, "entries")
    return ReplacementJson(file.display_path, content, decoded.text, decoded.trouble)
