"""Protobuf's wire format, walked so that weights are stepped over and never loaded."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

_SMALL_BYTES = 2048
_WINDOW_BYTES = 16 << 10
_FIXED_SIZES = {1: 8, 5: 4}
_TENSOR = "tensorflow.TensorProto"
_OBJECTS = "tensorflow.MetaGraphDef.object_graph_def"
_UNUSED = {_OBJECTS, "tensorflow.GraphDef.debug_info"}


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """Return the value and the position after it. Raises IndexError where the data ends first."""
    value = shift = 0
    while shift < 70:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    raise IndexError


def encode_varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


class FieldReader:
    """Finds fields in a file through a small window, without reading their bodies."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._window = b""
        self._window_start = 0

    def find_field(self, position: int) -> tuple[int, int, int]:
        """Return a field's tag, and where its body starts and ends."""
        offset = position - self._window_start
        if not 0 <= offset <= len(self._window) - 20:
            self._stream.seek(position)
            self._window = self._stream.read(_WINDOW_BYTES)
            self._window_start = position
            offset = 0
        try:
            tag, offset = read_varint(self._window, offset)
            size = _FIXED_SIZES.get(tag & 7, 0)
            if tag < 8 or tag & 7 not in (0, 1, 2, 5):
                raise Damaged(f"byte {position:,} starts no valid field")
            if not size:
                value, offset = read_varint(self._window, offset)
                size = value if tag & 7 == 2 else 0
        except IndexError:
            raise Damaged(f"it breaks off in the field at byte {position:,}") from None
        return tag, self._window_start + offset, self._window_start + offset + size

    def skip_small(self, position: int, end: int) -> tuple[int, int]:
        """Skip a run of short messages, as most nodes are. Return the position after it, and their number."""
        window, offset, count = self._window, position - self._window_start, 0
        last = min(end - self._window_start, len(window))
        while 0 <= offset < last - 3 and (tag := window[offset]) & 0x87 == 2 and tag > 7:
            low, high = window[offset + 1], window[offset + 2]
            size, header = (low, 2) if low < 0x80 else (low & 0x7F | high << 7, 3)
            if size > _SMALL_BYTES or offset + header + size > last:
                break
            offset += header + size
            count += 1
        return self._window_start + offset, count

    def list_bodies(self, span: tuple[int, int], number: int, *inner: int) -> Iterator[tuple[int, int]]:
        """Yield the span of each length-delimited field that this path of field numbers leads to."""
        position = span[0]
        while position < span[1]:
            tag, body, position = self.find_field(position)
            if tag != number << 3 | 2:
                continue
            if inner:
                yield from self.list_bodies((body, position), *inner)
            else:
                yield body, position

    def read_bytes(self, start: int, end: int) -> bytes:
        offset = start - self._window_start
        if offset >= 0 and end - self._window_start <= len(self._window):
            return self._window[offset : end - self._window_start]
        self._stream.seek(start)
        return self._stream.read(end - start)


class WeightStripper:
    """Copies a serialised message without the values of its large tensors."""

    def __init__(self, stream: BinaryIO, display_path: str, keeps_objects: bool = False) -> None:
        self._unused = _UNUSED - {_OBJECTS} if keeps_objects else _UNUSED
        self._reader = FieldReader(stream)
        self._display_path = display_path
        self._kept = 0

    def strip(self, descriptor: Any, start: int, end: int, depth: int = 0) -> bytes:
        limits.enforce_count_limit(self._display_path, depth, limits.NESTING, "levels of nesting")
        pieces: list[bytes] = []
        position = copied = start
        fields = 0
        while position < end:
            tag, body, after = self._reader.find_field(position)
            if after > end:
                if depth:
                    raise Damaged(f"a field at byte {position:,} runs past the message that holds it")
                raise Damaged(f"it ends after {end:,} bytes, in the middle of a field that runs to byte {after:,}")
            fields += 1
            if fields > limits.NODES and descriptor.full_name != _TENSOR:
                limits.enforce_count_limit(self._display_path, fields, limits.NODES, "nodes")
            field = descriptor.fields_by_number.get(tag >> 3) if after - body > _SMALL_BYTES else None
            if field is not None and (field.message_type is not None or descriptor.full_name == _TENSOR):
                pieces.append(self._keep(copied, position))
                if field.message_type is not None and field.full_name not in self._unused:
                    inner = self.strip(field.message_type, body, after, depth + 1)
                    pieces += (encode_varint(tag), encode_varint(len(inner)), inner)
                copied = after
            position, skipped = self._reader.skip_small(after, end)
            fields += skipped
        pieces.append(self._keep(copied, end))
        return b"".join(pieces)

    def _keep(self, start: int, end: int) -> bytes:
        self._kept += end - start
        limits.enforce_size_limit(
            self._display_path, self._kept, limits.GRAPH_STRUCTURE_BYTES, "a graph without its weights"
        )
        return self._reader.read_bytes(start, end)
