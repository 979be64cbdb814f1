"""TFRecord files and the examples in them."""

import math
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from . import messages
from .files import File
from .table import crc32c, mask_checksum

_HEADER_BYTES = 12


class Record(NamedTuple):
    number: int
    offset: int
    data: bytes | None
    """The record's bytes, or None if it was skipped."""


def starts_record(head: bytes) -> bool:
    if len(head) < _HEADER_BYTES or head[5:8] != b"\0\0\0":
        return False
    return mask_checksum(crc32c(head[:8])) == int.from_bytes(head[8:12], "little")


def read_records(file: File, byte_budget: int, largest: float = math.inf) -> Iterator[Record]:
    """Every record's frame is checked. Contents are read evenly through the file, up to about the budget."""
    share = min(1.0, byte_budget / max(file.size, 1))
    offset = number = spent = 0
    with file.open() as stream:
        while offset < file.size:
            number += 1
            stream.seek(offset)
            header = stream.read(_HEADER_BYTES)
            if len(header) == _HEADER_BYTES and not starts_record(header):
                raise Damaged(f"record {number:,} at byte {offset:,} is corrupted")
            size = int.from_bytes(header[:8], "little")
            end = offset + _HEADER_BYTES + size + 4
            if end > file.size:
                raise Damaged(f"it is truncated in record {number:,}, at byte {offset:,}")
            data = None
            if spent <= share * offset and size <= largest:
                limits.enforce_size_limit(
                    f"Record {number} of {file.display_path}", size, limits.RECORD_BYTES, "one record"
                )
                data = stream.read(size)
                if mask_checksum(crc32c(data)) != struct.unpack("<I", stream.read(4))[0]:
                    raise Damaged(f"record {number:,} at byte {offset:,} is corrupted")
                spent += end - offset
            yield Record(number, offset, data)
            offset = end


def read_features(data: bytes) -> dict[str, list[Any]]:
    """Return the features of a tf.Example, or the context of a SequenceExample."""
    features = {}
    for key, feature in messages.parse("Example", data).features.feature.items():
        kind = feature.WhichOneof("kind")
        features[key] = getattr(feature, kind).value[:] if kind else []
    return features


def frame_record(data: bytes) -> bytes:
    length = struct.pack("<Q", len(data))
    return (
        length
        + struct.pack("<I", mask_checksum(crc32c(length)))
        + data
        + struct.pack("<I", mask_checksum(crc32c(data)))
    )
