"""Undo what consoles, CI services and forums do to a log's lines."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from .skimming import RawLine

_ESCAPES = re.compile(
    r"(?:\x1b|\^\[|␛|\ufffd)\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b]{0,300}(?:\x07|\x1b\\)|\[[0-9;]{1,12}m"
)
_ODD_SPACES = str.maketrans(dict.fromkeys("\xa0\u2007\u202f\u3000", " ") | dict.fromkeys("\u200b\ufeff\xad", ""))
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_PREFIX = re.compile(
    rf"""(?:
        \ {{0,3}}(?:>|&gt;)\ ?
      | (?:[^\t]{{1,80}}\t[^\t]{{1,80}}\t)?\[?\d{{4}}-\d\d-\d\dT{_CLOCK}(?:Z|[+-]\d\d:?\d\d)?\]?(?:\ \d\d[OE]\+?)?(?:\ |$)
      | \[(?:\d{{4}}[-/]\d\d[-/]\d\d\ )?{_CLOCK}\](?:\ |$)
      | (?:\d{{4}}[-/]\d\d[-/]\d\d\ )?{_CLOCK}(?:\ |$)
      | [A-Z][a-z]{{2}}\ [\ \d]\d\ {_CLOCK}\ \S+\ \S+:\ ?
      | \#\d+\ \d+\.\d+\ ?
      | \#\#\[(?:error|warning)\]
      | [\w.-]+[_-]\d+\ +\|\ ?
      | \*\*(?=\[)
    )+""",
    re.VERBOSE,
)
_MESSAGE_START = r"""
    \[\ ?(?:(?:FRAMEWORK\ )?ERROR|WARNING|SUCCESS|(?:ANALYSIS\ )?INFO|\d{4}-\d\d-\d\d\ [\d:,]+)\ ?\]
  | Traceback\ \(most | File\ "[^"]{1,400}",\ line | During\ handling\ of | The\ above\ exception
  | [IWEF]\d{4}\ \d\d:\d\d: | \d{4}-\d\d-\d\d\ \d\d:\d\d:\d\d\.\d+:\ [IWEF]\  | (?:INFO|WARNING|ERROR):(?:tensorflow|absl|root):
  | Model\ Optimizer\ (?:arguments|version): | (?:Common|TensorFlow\ specific)\ parameters:
  | -\ [A-Z][\w/\ ]{3,90}:\s | (?:[\w.]{1,80}\.)?[A-Z]\w{1,60}(?:Error|Exception)(?::|\ \(see\ above) | ERROR:\ [A-Z]
"""
_STARTS_MESSAGE = re.compile(rf"\s*(?:{_MESSAGE_START})", re.VERBOSE)
_INNER_START = re.compile(
    rf"(?<=\S)\s+(?={_MESSAGE_START})|\s+(?=(?:Killed|Illegal\ instruction.{{0,20}})$)", re.VERBOSE
)
_LOG_PREFIX_ALONE = re.compile(r"(?:\[[^\]]*\] *)+|[IWEF]\d{4} .*\]|.*[:,]")
_CONSOLE_WIDTHS = (79, 80, 100, 119, 120, 132)
_SAMPLE_LINES = 3000


def cleaned(lines: Iterable[RawLine]) -> Iterator[RawLine]:
    plain = ((number, _plain(text)) for number, text in lines)
    sample = list(islice(plain, _SAMPLE_LINES))
    width = _wrap_width([text for _, text in sample])
    stripped = (((n, _PREFIX.match(text), text)) for n, text in chain(sample, plain))
    whole = _unwrapped(((n, text[prefix.end() if prefix else 0 :], len(text)) for n, prefix, text in stripped), width)
    is_flattened = len(sample) < 40
    for number, text in whole:
        text = text.rstrip()
        if "\r" in text or (len(text) > 100 and (is_flattened or len(text) > 5000)):
            yield from ((number, piece) for part in text.split("\r") for piece in _split_up(part) if piece)
        elif text:
            yield number, text


def _plain(text: str) -> str:
    text = text.rstrip("\r")
    if "[" in text or "\x1b" in text:
        text = _ESCAPES.sub("", text)
    if "&" in text and re.search(r"&(quot|lt|gt|nbsp|#\d+|#x\w+);", text):
        text = html.unescape(text)
    return text if text.isascii() else text.translate(_ODD_SPACES)


def _wrap_width(lines: list[str]) -> int:
    """The width at which a console broke the lines, or 0."""
    width = max(map(len, lines), default=0)
    full = {line for line in lines[:-1] if len(line) == width}
    return width if 40 <= width <= 300 and len(full) >= (1 if width in _CONSOLE_WIDTHS else 2) else 0


def _unwrapped(lines: Iterable[tuple[int, str, int]], width: int) -> Iterator[RawLine]:
    held: RawLine | None = None
    for number, text, length in lines:
        if held is not None and (_STARTS_MESSAGE.match(text) or len(held[1]) > 100_000):
            yield held
        elif held is not None:
            number, text = held[0], held[1] + text
        held = None
        if width and length >= width - 1:
            held = (number, text + " " * (width - length))  # one short of the width: a final space was trimmed
        else:
            yield number, text
    if held is not None:
        yield held


def _split_up(text: str) -> list[str]:
    """Find the messages in a line that a forum ran together. A message that quotes another stays whole."""
    pieces: list[str] = []
    for piece in _INNER_START.split(text):
        is_quoted = pieces and len(pieces[-1]) < 2000 and not piece.startswith(("[", "-", "File ", "Traceback"))
        if (is_quoted and _LOG_PREFIX_ALONE.fullmatch(pieces[-1])) or (pieces and re.fullmatch(r"\[ ?\d[^\]]*\]", pieces[-1])):
            pieces[-1] += " " + piece
        else:
            pieces.append(piece)
    return pieces
