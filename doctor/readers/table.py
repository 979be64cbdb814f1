"""The sorted table format (LevelDB's) that holds a checkpoint's index."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import fastcrc

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from .wire import read_varint

TABLE_MAGIC = struct.pack("<Q", 0xDB4775248B80FB57)
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5


def mask_checksum(checksum: int) -> int:
    """TensorFlow stores a CRC-32C rotated and offset."""
    return (((checksum >> 15) | (checksum << 17)) + 0xA282EAD8) & 0xFFFFFFFF


def crc32c(data: bytes, so_far: int = 0) -> int:
    return fastcrc.crc32.iscsi(data, so_far)


def read_table(stream: BinaryIO, size: int) -> Iterator[tuple[bytes, bytes]]:
    """Yield keys and values in order. Blocks are read only as they are reached."""
    try:
        stream.seek(max(0, size - _FOOTER_BYTES))
        footer = stream.read()
        position = read_varint(footer, read_varint(footer, 0)[1])[1]
        for _, handle in _read_entries(_read_block(stream, size, footer[position:])):
            yield from _read_entries(_read_block(stream, size, handle))
    except (IndexError, struct.error):
        raise Damaged("its table of contents is broken") from None


def _read_block(stream: BinaryIO, file_size: int, handle: bytes) -> bytes:
    offset, position = read_varint(handle, 0)
    size = read_varint(handle, position)[0]
    if offset + size + _TRAILER_BYTES > file_size or size > limits.GRAPH_BYTES:
        raise Damaged("its table of contents points past the end of the file")
    stream.seek(offset)
    data = stream.read(size + _TRAILER_BYTES)
    if mask_checksum(crc32c(data[: size + 1])) != struct.unpack_from("<I", data, size + 1)[0]:
        raise Damaged(f"the block at byte {offset:,} fails its checksum")
    return _decompress(data[:size]) if data[size] else data[:size]


def _decompress(block: bytes) -> bytes:
    """Google's own builds, which wrote the TensorFlow 2 zoo, compress their blocks with Snappy."""
    import cramjam

    if read_varint(block, 0)[0] > limits.INDEX_BYTES:
        raise Damaged("a block claims a size that no index has")
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError:
        raise Damaged("a compressed block cannot be unpacked") from None


def _read_entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    restarts = struct.unpack_from("<I", block, len(block) - 4)[0]
    end = len(block) - 4 * (restarts + 1)
    position, key = 0, b""
    while position < end:
        shared, position = read_varint(block, position)
        fresh, position = read_varint(block, position)
        size, position = read_varint(block, position)
        key = key[:shared] + block[position : position + fresh]
        position += fresh + size
        yield key, block[position - size : position]
