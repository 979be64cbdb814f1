"""Bytes to text, however an editor or a console saved them."""

import codecs
import re
from dataclasses import dataclass

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODE_PAGES = ["cp1251", "cp866", "gb18030", "cp932", "cp949", "big5", "cp1253", "cp1256", "cp1252"]
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\a\b\t\n\v\f\r\x1a\x1b"))


@dataclass(frozen=True)
class Decoded:
    text: str
    encoding: str

    @property
    def trouble(self) -> str | None:
        """Why a reader that expects plain UTF-8, as TensorFlow does, stumbles over these bytes."""
        if self.encoding == "utf-8":
            return None
        if self.encoding == "utf-8-sig":
            return "starts with a byte-order mark (BOM)"
        if self.encoding.startswith("utf-"):
            return f"is saved as {self.encoding[:6].upper()}, not UTF-8"
        return f"is not UTF-8 (it reads as the code page {self.encoding})"


def unicode_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark, or UTF-16's zero bytes, gives away."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[:2000:2], head[1:2000:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if len(zeros) > 3 and zeros.count(0) > 0.7 * len(zeros) and letters.count(0) < 0.05 * len(letters):
            return encoding
    return None


def code_page(data: bytes) -> str:
    """A guess for bytes that are not UTF-8."""
    if not re.search(rb"[\x80-\xff]{4}", data):
        # Lone accents among ASCII are Western. Within a word, 0x80 to 0x8f are letters of the DOS console alone.
        return "cp850" if re.search(rb"[A-Za-z][\x81-\x84\x87-\x89\x8b-\x8d]", data) else "cp1252"
    from charset_normalizer import from_bytes

    sample = b"\n".join(re.findall(rb"[\x80-\xff][^\n]{0,200}", data[: 1 << 20])[:50])
    match = from_bytes(sample, cp_isolation=_CODE_PAGES).best()
    if match is None:
        return "cp1252"
    # A few Chinese words also read as Korean, but then with Chinese characters, which Korean seldom has.
    return "gb18030" if match.encoding == "cp949" and re.search("[\u4e00-\u9fff]", str(match)) else match.encoding


def decode(data: bytes) -> Decoded:
    if encoding := unicode_encoding(data):
        return Decoded(data.decode(encoding, "replace"), encoding)
    try:
        return Decoded(data.decode(), "utf-8")
    except UnicodeDecodeError:
        encoding = code_page(data)
        return Decoded(data.decode(encoding, "replace"), encoding)


def looks_binary(head: bytes) -> bool:
    if unicode_encoding(head):
        return False
    controls = len(head) - len(head.translate(None, _CONTROL_BYTES))
    return controls > len(head) // 100
