"""Tell TensorFlow's binary messages apart. One often parses as another, so their layout decides."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from zoodoctor.base.errors import Damaged

from .files import Kind
from .wire import FieldReader

Span = tuple[int, int]
_FIELDS_LOOKED_AT = 200
_LENGTH_DELIMITED = 2


class _Layout:
    """Writers need not put fields in order, and a truncated file must still be known for what it was."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._reader, self._size = FieldReader(stream), size

    def find_first(self, span: Span, number: int) -> Span:
        """Return the body of the first length-delimited field of that number; empty if there is none."""
        return next(self._list_bodies(span, number), (0, 0))

    def _list_bodies(self, span: Span, number: int) -> Iterator[Span]:
        position = span[0]
        for _ in range(_FIELDS_LOOKED_AT):
            if position >= min(span[1], self._size):
                return
            try:
                tag, body, position = self._reader.find_field(position)
            except Damaged:
                return
            if tag == number << 3 | _LENGTH_DELIMITED:
                yield body, position

    def matches(self, span: Span, pattern: bytes) -> bool:
        return span[1] - span[0] < 2000 and bool(re.fullmatch(pattern, self._reader.read_bytes(*span)))

    def is_graph(self, span: Span) -> bool:
        node = self.find_first(span, 1)
        return self.matches(self.find_first(node, 1), rb"[^\x00-\x1f]+") and self.matches(
            self.find_first(node, 2), rb"_?[A-Za-z][\w>]*"
        )

    def is_meta_graph(self, span: Span) -> bool:
        first_operation = self.find_first(self.find_first(self.find_first(span, 1), 2), 1)
        return self.is_graph(self.find_first(span, 2)) or self.matches(
            self.find_first(first_operation, 1), rb"_?[A-Z]\w+"
        )


def detect_protobuf_kind(stream: BinaryIO, size: int, head: bytes) -> Kind | None:
    layout, whole = _Layout(stream, size), (0, size)
    if layout.is_graph(whole):
        return Kind.GRAPH
    if layout.is_meta_graph(whole):
        return Kind.META_GRAPH
    if layout.is_meta_graph(layout.find_first(whole, 2)):
        return Kind.SAVED_MODEL
    return Kind.ONNX if re.match(rb"\x08[\x01-\x14]\x12[\x02-\x28][\w .-]{2}", head) else None
