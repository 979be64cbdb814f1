"""Choose which lines of a long log to read.

The start and the end are read in full. In between, a search for a few words finds every error, every end of a run
and every failed match, and only their surroundings are read. Lines are still counted, so the numbers stay true.
"""

from collections.abc import Iterator

from ..text import code_page

_LANDMARKS = (b"Failed to match", b"Model Optimizer", b"Traceback (most", b"[ SUCCESS ]", b"ERROR ]")
_BEFORE_BYTES = 1 << 10
_AFTER_BYTES = 8 << 10
_EDGE_BYTES = 1 << 20

RawLine = tuple[int, str]


def numbered_lines(chunks: Iterator[bytes]) -> Iterator[RawLine]:
    number, read = 1, 0
    following = [chunk for chunk in (next(chunks, None), next(chunks, None)) if chunk is not None]
    while following:
        chunk = following.pop(0)
        following += [later] if (later := next(chunks, None)) is not None else []
        at_edge = read < _EDGE_BYTES // 2 or sum(map(len, following)) < _EDGE_BYTES // 2
        position = 0
        for start, end in [(0, len(chunk))] if at_edge else _windows(chunk):
            number += chunk.count(b"\n", position, start)
            lines = _decoded(chunk[start:end]).split("\n")[:-1]
            yield from enumerate(lines, number)
            number, position = number + len(lines), end
        number += chunk.count(b"\n", position)
        read += len(chunk)


def _windows(chunk: bytes) -> list[tuple[int, int]]:
    # The first lines of a chunk may finish a traceback that the chunk before began.
    hits = [0]
    for landmark in _LANDMARKS:
        position = chunk.find(landmark)
        while position >= 0:
            hits.append(position)
            position = chunk.find(landmark, position + _BEFORE_BYTES)
    windows: list[tuple[int, int]] = []
    for hit in sorted(hits):
        start = chunk.rfind(b"\n", 0, max(hit - _BEFORE_BYTES, 0)) + 1
        end = chunk.find(b"\n", hit + _AFTER_BYTES) + 1 or len(chunk)
        if windows and start <= windows[-1][1]:
            start = windows.pop()[0]
        windows.append((start, end))
    return windows


def _decoded(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        fallback = code_page(data)
    # Python and the programs around it may each have written in their own encoding.
    return "\n".join(_decoded_line(line, fallback) for line in data.split(b"\n"))


def _decoded_line(line: bytes, fallback: str) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode(fallback, "replace")
