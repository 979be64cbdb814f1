"""Finds float32 weights that FP16 cannot hold, a block at a time."""

import math
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import BinaryIO, NamedTuple

from zoodoctor.base.errors import Damaged

from .files import File
from .wire import FieldReader

FP16_LARGEST = 65504
_BLOCK_BYTES = 4 << 20
_BELOW_32768 = bytes(byte for byte in range(256) if byte & 0x7F < 0x47)
"""The last byte of a float32 holds its sign and most of its exponent."""
_KEPT_SHARE = 0.75
"""OpenVINO leaves a constant in FP32 where this share of it is out of range."""


class StoredWeight(NamedTuple):
    name: str
    file: File
    offset: int
    size: int


def find_clamped_weights(kernels: Iterable[StoredWeight]) -> Iterator[tuple[StoredWeight, float]]:
    """Yield each weight that FP16 would clamp, with its largest value. Damage ends the search."""
    with suppress(Damaged):
        for file, weights in groupby(kernels, lambda weight: weight.file):
            with file.open() as stream:
                yield from ((weight, value) for weight in weights if (value := _find_clamped_value(weight, stream)))


def _find_clamped_value(weight: StoredWeight, stream: BinaryIO) -> float | None:
    """Return the largest of the values that compression to FP16 would clamp."""
    stream.seek(weight.offset)
    largest, count = 0.0, 0
    for start in range(0, weight.size, _BLOCK_BYTES):
        block = stream.read(min(_BLOCK_BYTES, weight.size - start))
        if block[3::4].translate(None, _BELOW_32768) and len(block) % 4 == 0:
            past = [value for value in array("f", block) if FP16_LARGEST < abs(value) < math.inf]
            largest, count = max([largest, *past], key=abs), count + len(past)
    return largest if 0 < count < _KEPT_SHARE * weight.size / 4 else None


def list_constants(graph_file: File) -> Iterator[StoredWeight]:
    """Yield where the values of each constant lie in a binary GraphDef."""
    with graph_file.open() as stream:
        reader = FieldReader(stream)
        for node in reader.list_bodies((0, graph_file.size), 1):
            for name in reader.list_bodies(node, 1):
                # attr, its value, the tensor, and tensor_content
                for start, end in reader.list_bodies(node, 5, 2, 8, 4):
                    yield StoredWeight(
                        reader.read_bytes(*name).decode(errors="replace"), graph_file, start, end - start
                    )
