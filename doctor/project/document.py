"""A config or label map: its slips, and its fields as they read once those are mended."""

import difflib
from dataclasses import dataclass, field

from .. import limits
from ..finding import Edit, Evidence
from ..prose import clipped
from ..readers import textproto
from ..readers.files import File
from ..readers.text import decode
from ..readers.textproto import Field
from .brace_mending import mend_braces
from .field_mending import field_mends
from .slips import Mend, SlipKind
from .syntax_mending import mend_line

_MOST_SLIPS = 200
_MENDING_BUDGET = 4 * limits.MB
"""Characters parsed while mending, so that a huge file full of slips cannot take minutes."""


@dataclass(frozen=True)
class Slip:
    kind: SlipKind
    what: str
    remedy: str
    evidence: tuple[Evidence, ...]
    is_mended: bool


@dataclass(eq=False)
class Document:
    file: File
    original: str
    text: str
    """With every safe mend made. The offsets of fields and edits refer to this."""
    root: Field | None = None
    """None where a slip that needs a decision stops the parser."""
    slips: list[Slip] = field(default_factory=list)

    def evidence(self, at: Field | int) -> Evidence:
        """The line of the user's own file that holds a field or an offset."""
        index = self.text.count("\n", 0, at if isinstance(at, int) else at.start)
        theirs, ours = self.original.split("\n"), self.text.split("\n")
        if len(theirs) != len(ours):
            for _, first, last, start, end in difflib.SequenceMatcher(None, theirs, ours, autojunk=False).get_opcodes():
                if start <= index < end:
                    index = min(first + index - start, max(last - 1, first), len(theirs) - 1)
                    break
        return Evidence(self.file.shown, index + 1, clipped(theirs[index].strip()))

    def set_value(self, target: Field, value: str) -> Edit:
        return Edit(self.file.shown, target.value_start, target.end, value)

    def set_string(self, target: Field, value: str) -> Edit:
        quote = target.raw[0] if target.raw and target.quoted else '"'
        return self.set_value(target, quote + value.replace("\\", "/").replace(quote, "\\" + quote) + quote)

    def note(self, mend: Mend) -> None:
        places = [mend.offset] if mend.related is None else [mend.offset, mend.related]
        self.slips.append(Slip(mend.kind, mend.what, mend.remedy, tuple(map(self.evidence, places)), bool(mend.text)))


def read_document(file: File, message: str) -> Document:
    decoded = decode(file.read(limits.CONFIG_BYTES, "a config or label map"))
    document = Document(file, decoded.text, decoded.text)
    if decoded.trouble:
        what = f"the file {decoded.trouble}, which TensorFlow cannot read"
        first = (
            0 if decoded.encoding.startswith("utf") else next(i for i, c in enumerate(decoded.text) if not c.isascii())
        )
        document.note(Mend(SlipKind.SYNTAX, first, what, "Save it as UTF-8 without a byte-order mark.", decoded.text))
    if "\n" not in decoded.text.rstrip("\n") and "\r" in decoded.text.rstrip():
        document.original = document.text = decoded.text.replace("\r", "\n")
        if "#" in decoded.text:
            what = "lines end in a lone carriage return, so the first comment swallows the rest"
            document.note(Mend(SlipKind.SYNTAX, decoded.text.index("#"), what, "Save it with LF.", document.text))
    for _ in range(min(_MOST_SLIPS, 2 + _MENDING_BUDGET // (len(decoded.text) + 1))):
        document.root, mends = _examined(document.text, message, file.shown)
        mend = next((mend for mend in mends if mend.text is not None), None)
        if mend is None or mend.text is None:
            break
        document.note(mend)
        document.text = mend.text
    else:
        document.root, mends = _examined(document.text, message, file.shown)
    for mend in mends[:_MOST_SLIPS]:
        document.note(Mend(mend.kind, mend.offset, mend.what, mend.remedy, None, mend.related))
    document.slips.sort(key=lambda slip: slip.evidence[0].line or 0)
    return document


def _examined(text: str, message: str, shown: str) -> tuple[Field | None, list[Mend]]:
    try:
        root = textproto.parse(text, shown, forgive_braces=True)
    except textproto.ParseProblem as problem:
        return None, [mend_line(text, problem)]
    if braces := mend_braces(text, root, message, shown):
        return None, [braces]
    try:
        textproto.parse(text, shown)
    except textproto.ParseProblem as problem:
        return None, [Mend(SlipKind.SYNTAX, problem.offset, problem.message, "Balance the braces around this line.")]
    mends = []
    for mend in field_mends(text, root, message):
        mends.append(mend)
        if mend.text is not None or len(mends) == _MOST_SLIPS:
            break
    return root, mends
