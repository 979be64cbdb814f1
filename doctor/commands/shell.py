"""Command lines for POSIX shells, cmd and PowerShell."""

import re
import shlex
from collections.abc import Iterable
from enum import Enum

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\udc80-\udcff]")


class Shell(Enum):
    POSIX = "posix"
    CMD = "cmd"
    POWERSHELL = "powershell"

    @property
    def python(self) -> str:
        return "python3" if self is Shell.POSIX else "python"

    def join(self, words: Iterable[str]) -> str:
        quote = {Shell.POSIX: _posix, Shell.CMD: _cmd, Shell.POWERSHELL: _powershell}[self]
        line = " ".join(quote(word) for word in words)
        # PowerShell reads a quoted first word as a string, unless it follows the call operator.
        return f"& {line}" if self is Shell.POWERSHELL and line.startswith("'") else line

    def chain(self, *lines: str) -> str:
        """One line that runs each command whatever the status of the one before."""
        return (" & " if self is Shell.CMD else "; ").join(lines)


def _posix(word: str) -> str:
    if not _CONTROL.search(word):
        return shlex.quote(word)
    escaped = word.replace("\\", "\\\\").replace("'", "\\'")
    spelt = _CONTROL.sub(lambda m: "".join(f"\\{b:03o}" for b in m[0].encode(errors="surrogateescape")), escaped)
    return f"$'{spelt}'"


def _cmd(word: str) -> str:
    if re.fullmatch(r"[\w./\\:=+@-]+", word):
        return word
    # Quotes do not stop cmd from expanding %NAME%, so each percent sign is escaped outside them.
    pieces = (re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", piece) for piece in _CONTROL.sub("?", word).split("%"))
    return "^%".join(f'"{piece}"' for piece in pieces)


def _powershell(word: str) -> str:
    # An option that holds a dot is split in two by Windows PowerShell.
    if re.fullmatch(r"[\w./\\:][\w./\\:=+-]*|--?[\w=-]+", word):
        return word
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", _CONTROL.sub("?", word)) + "'"


def split(line: str) -> list[str]:
    """The words of a pasted command line. Backslashes stay, for Windows paths, unless they escape a space."""
    words = re.findall(r"""(?:"[^"]*"|'[^']*'|(?<=\w)\\ (?!-)|\S)+""", line)
    return [re.sub(r""""([^"]*)"|'([^']*)'|\\( )""", r"\1\2\3", word) for word in words]
