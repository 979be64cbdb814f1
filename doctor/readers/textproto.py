"""Protobuf's text format, parsed with the position of every field and with no schema."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from zoodoctor.base import limits

_TOKEN = re.compile(
    r"""\s+|\#[^\n]*|(
        [A-Za-z_][\w+-]* | (?:[0-9+-]|\.[0-9])[\w.+-]*
        | "[^"\n\\]*(?:\\.[^"\n\\]*)*" | '[^'\n\\]*(?:\\.[^'\n\\]*)*' | \S
    )""",
    re.VERBOSE | re.ASCII,
)
_ESCAPE = re.compile(
    r"\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|[abfnrtv\\'\"])"
)
_CLOSERS = {"{": "}", "<": ">"}


class ParseProblem(Exception):
    def __init__(self, offset: int, message: str) -> None:
        super().__init__(message)
        self.offset = offset
        self.message = message


@dataclass(eq=False, slots=True)
class Field:
    """`name: value` or `name { children }`. Offsets count characters of the text."""

    name: str
    start: int
    end: int = 0
    raw: str | None = None
    """The value as written, quotes included. None for a block."""
    value_start: int = 0
    children: list["Field"] = field(default_factory=list)
    closed: bool = True
    is_listed: bool = False
    """Whether it is an item of a list in [ ]."""

    @property
    def quoted(self) -> bool:
        return self.raw is not None and self.raw[0] in "'\""

    @property
    def text(self) -> str:
        if self.raw is None or not self.quoted:
            return self.raw or ""
        pieces = (match[1][1:-1] for match in _TOKEN.finditer(self.raw) if match[1])
        return "".join(_ESCAPE.sub(_unescape, piece) for piece in pieces)

    def find_all(self, path: str) -> list["Field"]:
        """Return the fields at a dotted path below this one; `*` stands for any one name."""
        found = [self]
        for name in path.split("."):
            found = [child for parent in found for child in parent.children if name in (child.name, "*")]
        return found

    def find(self, path: str) -> "Field | None":
        """Return the last such field, which is the one that counts when a name repeats."""
        found = self.find_all(path)
        return found[-1] if found else None

    def get_string(self, path: str) -> str:
        found = self.find(path)
        return found.text if found else ""

    def get_number(self, path: str) -> float | None:
        try:
            value = float(self.get_string(path).removesuffix("f"))
        except ValueError:
            return None
        return value if abs(value) < 1e18 else None

    def get_integer(self, path: str) -> int | None:
        number = parse_whole_number(self.get_string(path))
        value = self.get_number(path) if number is None else number
        return int(value) if value is not None and abs(value) < 1e18 else None

    def get_flag(self, path: str, default: bool = False) -> bool:
        return self.get_string(path) in ("true", "True", "t", "1") if self.find(path) else default

    def walk(self) -> Iterator["Field"]:
        for child in self.children:
            yield child
            yield from child.walk()


def parse_whole_number(text: str) -> int | None:
    """Read a decimal, hexadecimal or octal number, as protobuf does."""
    try:
        return int(re.sub(r"^(-?)0(?=\d+$)", r"\g<1>0o", text[:100]), 0)
    except ValueError:
        return None


def has_broken_escape(raw: str) -> bool:
    return bool(re.search(r"\\[xuUN]", _ESCAPE.sub("", raw)))


def _unescape(match: re.Match[str]) -> str:
    code = match[0][1:]
    if code[0] in "xuU":
        return chr(int(code[1:], 16))
    return chr(int(code, 8)) if code[0].isdigit() else codecs.decode(match[0], "unicode_escape")


class _Tokens:
    def __init__(self, text: str) -> None:
        # Python's own parser takes every Unicode space for a space.
        self._matches = (m for m in _TOKEN.finditer(text) if m[1] and not m[1].isspace())
        self._length = len(text)
        self.token = ""
        self.start = self.last_end = 0
        self.advance()

    def advance(self) -> None:
        self.last_end = self.start + len(self.token)
        match = next(self._matches, None)
        self.token, self.start = (match[1], match.start()) if match else ("", self._length)

    def take(self, token: str) -> bool:
        found = self.token == token
        if found:
            self.advance()
        return found

    def make_problem(self, expected: str) -> ParseProblem:
        if self.token in ("'", '"'):
            return ParseProblem(self.start, "a string has no closing quote")
        found = f"'{self.token[:40]}'" if self.token else "the end of the file"
        return ParseProblem(min(self.start, max(self._length - 1, 0)), f"expected {expected}, found {found}")


def parse(text: str, display_path: str, forgive_braces: bool = False) -> Field:
    """Return the root block. With `forgive_braces`, blocks may stay open and closing braces may be left over."""
    tokens = _Tokens(text)
    root = Field("", 0, len(text))
    open_blocks = [(root, "")]
    while tokens.token:
        block, closer = open_blocks[-1]
        if tokens.take(closer):
            block.end, block.closed = tokens.last_end, True
            open_blocks.pop()
            if block.is_listed and not tokens.take("]"):
                if not tokens.take(",") or tokens.token not in _CLOSERS:
                    raise tokens.make_problem("']', or ',' and another block")
                opened = _open_block(tokens, text, open_blocks[-1][0], block.name, tokens.start, is_listed=True)
                open_blocks.append((open_blocks[-1][0].children[-1], opened))
                continue
        elif not (forgive_braces and tokens.take("}")):
            closer = _read_field(tokens, text, block) or ""
            if closer:
                open_blocks.append((block.children[-1], closer))
                limits.enforce_count_limit(display_path, len(open_blocks), limits.NESTING, "levels of nesting")
                continue
        if not tokens.take(","):
            tokens.take(";")
    if len(open_blocks) > 1 and not forgive_braces:
        raise ParseProblem(open_blocks[-1][0].start, f"the block {open_blocks[-1][0].name} is never closed")
    return root


def _read_field(tokens: _Tokens, text: str, parent: Field) -> str | None:
    """Add the next field to `parent`. If it opens a block, return the token that will close it."""
    name, start = tokens.token, tokens.start
    if not (name[0].isascii() and (name[0].isalpha() or name[0] == "_")):
        raise tokens.make_problem("a field name")
    tokens.advance()
    has_colon = tokens.take(":")
    is_list = tokens.take("[")
    if tokens.token in _CLOSERS:
        return _open_block(tokens, text, parent, name, start, is_list)
    if not has_colon and not (is_list and tokens.token == "]"):
        raise ParseProblem(start, f"expected ':' or '{{' after {name[:60]}")
    if is_list and tokens.take("]"):
        return None
    while True:
        parent.children.append(_read_value(tokens, text, name, start))
        parent.children[-1].is_listed = is_list
        if not is_list or tokens.take("]"):
            return None
        if not tokens.take(","):
            raise tokens.make_problem("',' or ']'")


def _open_block(tokens: _Tokens, text: str, parent: Field, name: str, start: int, is_listed: bool) -> str:
    closer = _CLOSERS[tokens.token]
    parent.children.append(Field(name, start, len(text), value_start=tokens.start, closed=False, is_listed=is_listed))
    tokens.advance()
    return closer


def _read_value(tokens: _Tokens, text: str, name: str, start: int) -> Field:
    first, value_start = tokens.token, tokens.start
    if len(first) < 2 and not (first.isascii() and first.isalnum()):
        raise tokens.make_problem(f"a value for {name}")
    tokens.advance()
    while first[0] in "'\"" and len(tokens.token) > 1 and tokens.token[0] in "'\"":
        tokens.advance()
    return Field(name, start, tokens.last_end, text[value_start : tokens.last_end], value_start)
