"""The folder of --fix: nothing in it is overwritten unless zoodoctor wrote it, and no file is ever half there."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.readers.manifest import MANIFEST_FORMAT, MANIFEST_NAME, read_manifest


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
    def __init__(self, shown: str, replaceable: Mapping[str, str], inputs: Callable[[], Iterable[Path]]) -> None:
        self.shown, self.path = shown, Path(shown)
        self.notices: list[str] = []
        self._inputs = inputs
        self._taken: set[str] = set()
        self._replaceable = replaceable

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Runs that share the folder choose their names and write one after the other."""
        from filelock import FileLock

        key = hashlib.sha256(os.fsencode(f"{Path.home()} {os.path.abspath(self.shown)}")).hexdigest()[:16]
        with FileLock(os.path.join(tempfile.gettempdir(), f"zoodoctor.{key}.lock")):
            yield

    def has_reserved(self, name: str) -> bool:
        return name in self._taken

    def reserve(self, name: str, source: bytes | Path | None = None) -> str:
        """The path that a file will get, which has another name if its own is taken."""
        digest = None if source is None else _digest(source)
        try:
            chosen = next(candidate for candidate in _names(name) if self._is_free(candidate, digest))
        except (OSError, ValueError):
            chosen = name  # writing fails too, and says why
        shown = os.path.join(self.shown, chosen)
        if chosen != name and name not in self._taken:
            self.notices.append(
                f"{os.path.join(self.shown, name)} is an input, another run's or not zoodoctor's, "
                f"so the repair is in {shown}."
            )
        self._taken.add(chosen)
        return shown

    def write(self, shown: str, source: bytes | Path) -> None:
        """To a path that was reserved."""
        name, digest = os.path.basename(shown), _digest(source)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if (self.path / name).is_file() and _digest(self.path / name) == digest:
                return
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise Refusal(f"The folder {self.shown} cannot be written to: {reason}.") from None
        with whole_or_nothing(self.path / name, shown) as partial:
            _ = partial.write_bytes(source) if isinstance(source, bytes) else shutil.copyfile(source, partial)
        files = read_manifest(self.path) | {name: digest}
        with whole_or_nothing(self.path / MANIFEST_NAME, self.shown) as partial:
            partial.write_text(json.dumps({"format": MANIFEST_FORMAT, "files": files}, indent=1) + "\n")

    def _is_free(self, name: str, digest: str | None) -> bool:
        target = self.path / name
        if name in self._taken or target.is_symlink():
            return False
        if not target.exists():
            return True
        if not target.is_file() or not os.access(target, os.R_OK):
            return False
        present = _digest(target)
        if present == digest:
            return True
        is_ours = self._replaceable.get(name) == present
        return is_ours and os.path.realpath(target) not in map(os.path.realpath, self._inputs())


def _names(name: str) -> Iterator[str]:
    yield name
    stem, dot, suffix = name.partition(".")
    yield from (f"{stem}-{number}{dot}{suffix}" for number in count(2))
