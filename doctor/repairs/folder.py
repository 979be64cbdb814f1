"""The folder of --fix: nothing in it is overwritten unless zoodoctor wrote it, and no file is ever half there."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.base.prose import format_list
from zoodoctor.readers.manifest import MANIFEST_FORMAT, MANIFEST_NAME, read_manifest


@contextmanager
def write_atomically(target: Path, display_path: str) -> Iterator[Path]:
    """Yields a path to write to, which takes the target's place only if all goes well."""
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        yield partial
        os.replace(partial, target)
    except OSError as error:
        raise Refusal(f"{display_path} cannot be written: {error.strerror}.") from None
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
    def __init__(self, display_path: str, replaceable: Mapping[str, str], inputs: Callable[[], Iterable[Path]]) -> None:
        self.display_path, self.path = display_path, Path(display_path)
        self.notices: list[str] = []
        self._inputs = inputs
        self._taken: set[str] = set()
        self._replaceable = replaceable

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Runs that share the folder choose their names and write one after the other."""
        from filelock import FileLock

        key = hashlib.sha256(os.fsencode(f"{Path.home()} {os.path.abspath(self.display_path)}")).hexdigest()[:16]
        with FileLock(os.path.join(tempfile.gettempdir(), f"zoodoctor.{key}.lock")):
            yield

    def has_reserved(self, name: str) -> bool:
        return name in self._taken

    def reserve(self, name: str, source: bytes | Path | None = None) -> str:
        """Return the path that a file will get, which has another name if its own is taken."""
        return self.reserve_together({name: source})[name]

    def reserve_together(self, sources: Mapping[str, bytes | Path | None]) -> dict[str, str]:
        """If one of the names is taken, all get the same number: an XML finds its weights by its own name."""
        digests = {name: None if source is None else _digest(source) for name, source in sources.items()}
        try:
            number = next(
                n for n in count(1) if all(self._is_free(_add_number(name, n), digests[name]) for name in digests)
            )
        except (OSError, ValueError):
            number = 1  # writing fails too, and says why
        paths = {name: os.path.join(self.display_path, _add_number(name, number)) for name in sources}
        if number > 1 and (
            blocked := [name for name in sources if name not in self._taken and not self._is_free(name, digests[name])]
        ):
            self.notices.append(
                f"{os.path.join(self.display_path, blocked[0])} is an input, another run's or not zoodoctor's, "
                f"so the repair is in {format_list(paths.values(), 9)}."
            )
        self._taken.update(map(os.path.basename, paths.values()))
        return paths

    def write_together(self, sources: Mapping[str, bytes | Path], outdated: Iterable[str] = ()) -> None:
        """Write all the files to their reserved paths, or none.

        `outdated` files are removed if zoodoctor wrote them.
        """
        digests = {os.path.basename(display_path): _digest(source) for display_path, source in sources.items()}
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            unchanged = {name for name in digests if self._holds(name, digests[name])}
            stale = [name for name in outdated if (self.path / name).is_file() and self._is_free(name, None)]
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise Refusal(f"The folder {self.display_path} cannot be written to: {reason}.") from None
        fresh = {path: source for path, source in sources.items() if os.path.basename(path) not in unchanged}
        if not fresh and not stale:
            return
        manifest = {name: digest for name, digest in read_manifest(self.path).items() if name not in stale}
        manifest |= {name: digest for name, digest in digests.items() if name not in unchanged}
        text = json.dumps({"format": MANIFEST_FORMAT, "files": manifest}, indent=1) + "\n"
        # No file takes its place until every one of them is written in full.
        with ExitStack() as staged:
            staged.enter_context(write_atomically(self.path / MANIFEST_NAME, self.display_path)).write_text(text)
            for display_path, source in fresh.items():
                partial = staged.enter_context(
                    write_atomically(self.path / os.path.basename(display_path), display_path)
                )
                if isinstance(source, bytes):
                    partial.write_bytes(source)
                else:
                    shutil.copyfile(source, partial)
            for name in stale:
                (self.path / name).unlink()

    def _holds(self, name: str, digest: str) -> bool:
        return (self.path / name).is_file() and _digest(self.path / name) == digest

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


def _add_number(name: str, number: int) -> str:
    stem, dot, suffix = name.partition(".")
    return name if number == 1 else f"{stem}-{number}{dot}{suffix}"
