"""Search a run's lines for a message, however it was wrapped, spaced or quoted.

A phrase is plain text. `{name}` captures what stands there, and `...` skips a short stretch. Spaces, line breaks,
case, Markdown emphasis and the kind of quotation mark make no difference.
"""

import re
import string
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from .dialect import Part
from .failures import Failure
from .lines import Line

_IGNORED = string.whitespace + "*`"
_SQUEEZE = str.maketrans(string.ascii_uppercase + "'‘’“”„", string.ascii_lowercase + '"' * 6, _IGNORED)
_LONGEST_GAP = 600
_MOST_TRIES = 2000
_BLOCK = 6


@dataclass(frozen=True)
class Hit:
    line: Line
    values: dict[str, str]
    phrase: str
    failure: Failure | None = None
    """The failure whose message the line belongs to."""

    def __getitem__(self, name: str) -> str:
        """Return a captured value, without the quotation marks and punctuation around it."""
        return self.values.get(name, "").rstrip(".,:; ").strip("\"'‘’“” ")

    def word(self, name: str) -> str:
        """Return the first word alone, for a capture that may run on."""
        return next(iter(re.findall(r"[^\s\"'‘’“”]+", self[name])), "").rstrip(".,:;")


@cache
def _split_phrase(phrase: str) -> tuple[list[str], list[str]]:
    """Return the literals, and the name of the gap before each.

    The last literal is empty if the phrase ends in a gap.
    """
    parts = re.split(r"\{(\w+)\}|\.\.\.", phrase)
    return [literal.translate(_SQUEEZE) for literal in parts[::2]], ["", *(name or "" for name in parts[1::2])]


class Transcript:
    def __init__(self, lines: list[Line]) -> None:
        self.lines = lines
        squeezed = [line.text.translate(_SQUEEZE) for line in lines]
        self._text = "".join(squeezed)
        self._blocks = set(re.findall(f".{{{_BLOCK}}}", self._text))
        self._is_flattened = len(lines) > 0 and lines[0].number == lines[-1].number and sum(map(len, squeezed)) > 300
        self._starts = [0, *accumulate(map(len, squeezed))]

    def find_all(self, phrase: str, anywhere: bool = False) -> Iterator[Hit]:
        """Unless `anywhere`, a phrase within a warning, a notice or a quoted line of code does not count."""
        literals, gaps = _split_phrase(phrase)
        if self._lacks(max(literals, key=len)):
            return
        leading = not literals[0]
        position = -1
        for _ in range(_MOST_TRIES):
            position = self._text.find(literals[leading], position + 1)
            if position < 0:
                return
            index = self._index(position)
            if not anywhere and not self._counts(phrase, self.lines[index]):
                continue
            values = {}
            if leading:
                before = self._index(position - 1) if position else 0
                values[gaps[1]] = self._get_original(self._starts[before], position)
            end = position + len(literals[leading])
            for literal, gap in zip(literals[leading + 1 :], gaps[leading + 1 :], strict=True):
                found = self._text.find(literal, end, end + _LONGEST_GAP) if literal else self._find_line_end(end)
                if found == end + 1 and self._text[found : found + 2] in (":\\", ":/"):  # a drive's colon ends no path
                    found = self._text.find(literal, found + 1, end + _LONGEST_GAP)
                if found < 0:
                    break
                if gap:
                    values[gap] = self._get_original(end, found)
                end = found + len(literal)
            else:
                yield Hit(self.lines[index], values, phrase)

    def _lacks(self, literal: str) -> bool:
        """Rule a literal out without searching: wherever a long literal stands, it covers one of the text's blocks."""
        if len(literal) < 2 * _BLOCK - 1:
            return False
        return self._blocks.isdisjoint([literal[start : start + _BLOCK] for start in range(_BLOCK)])

    def _counts(self, phrase: str, line: Line) -> bool:
        """Return whether the match counts. Where line breaks were lost, a whole sentence counts in any kind of line."""
        words = len(phrase.split())
        if line.part is Part.COMMAND:
            return words > 1
        if line.part is Part.TRACEBACK and line.text.endswith("last)"):  # IPython's header repeats the error's type
            return False
        if line.part in (Part.QUIET, Part.SOURCE):
            return self._is_flattened and words > 3 and not any(mark in line.text for mark in ("raise ", "WARNING"))
        return True

    def _index(self, position: int) -> int:
        return min(bisect_right(self._starts, position), len(self.lines)) - 1

    def _find_line_end(self, position: int) -> int:
        return self._starts[self._index(position) + 1]

    def _get_original(self, start: int, end: int) -> str:
        if end <= start:
            return ""
        pieces = []
        for index in range(self._index(start), self._index(end - 1) + 1):
            text = self.lines[index].text
            kept = [offset for offset, char in enumerate(text) if char not in _IGNORED]
            span = kept[max(start - self._starts[index], 0) : end - self._starts[index]]
            pieces.append(text[span[0] : span[-1] + 1] if span else "")
        # Where a line break fell in a name or a path, there was no space.
        return ("" if all(" " not in piece for piece in pieces) else " ").join(pieces).strip()
