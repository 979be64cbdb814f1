"""The folder of --fix: nothing in it is overwritten unless zoodoctor wrote it, and no file is ever half there."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..errors import Refusal
from ..readers.manifest import MANIFEST_FORMAT, MANIFEST_NAME, read_manifest


@contextmanager
def whole_or_nothing(target: Path, shown: str) -> Iterator[Path]:
    """Yields a path to write to, which takes the target's place only if all goes well."""
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        yield partial
        os.replace(partial, target)
    except OSError as error:
        raise Refusal(f"{shown} cannot be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def _digest(source: bytes | Path) -> str:
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()
    digest = hashlib.sha256()
    with source.open("rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


class OutputFolder:
    def __init__(self, shown: str, inputs: Iterable[Path]) -> None:
        self.shown, self.path = shown, Path(shown)
        self.notices: list[str] = []
        self._inputs = {os.path.realpath(path) for path in inputs}
        self._taken: set[str] = set()
        self._ours = read_manifest(self.path)

    def write(self, name: str, source: bytes | Path) -> str:
        """Returns the path that the file got, which has another name if its own is taken."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            digest = _digest(source)
            chosen = next(candidate for candidate in _names(name) if self._is_free(candidate, digest))
            is_there = (self.path / chosen).is_file() and _digest(self.path / chosen) == digest
        except (OSError, ValueError) as error:
            raise Refusal(
                f"The folder {self.shown} cannot be written to: {getattr(error, 'strerror', error)}."
            ) from None
        shown = os.path.join(self.shown, chosen)
        if chosen != name and name not in self._taken:
            self.notices.append(
                f"{os.path.join(self.shown, name)} is an input or not zoodoctor's, so the repair is in {shown}."
            )
        self._taken.add(chosen)
        if not is_there:
            with whole_or_nothing(self.path / chosen, shown) as partial:
                _ = partial.write_bytes(source) if isinstance(source, bytes) else shutil.copyfile(source, partial)
            self._ours[chosen] = digest
            with whole_or_nothing(self.path / MANIFEST_NAME, self.shown) as partial:
                partial.write_text(json.dumps({"format": MANIFEST_FORMAT, "files": self._ours}, indent=1) + "\n")
        return shown

    def _is_free(self, name: str, digest: str) -> bool:
        target = self.path / name
        if name in self._taken or target.is_symlink():
            return False
        if not target.exists():
            return True
        if not target.is_file() or not os.access(target, os.R_OK):
            return False
        present = _digest(target)
        return present == digest or (self._ours.get(name) == present and os.path.realpath(target) not in self._inputs)


def _names(name: str) -> Iterator[str]:
    yield name
    stem, dot, suffix = name.partition(".")
    yield from (f"{stem}-{number}{dot}{suffix}" for number in count(2))
