"""Unpack a .tar.gz or .zip into a scratch folder: regular files only, and none outside it."""

import lzma
import math
import shutil
import tarfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from zoodoctor.base import limits, paths, progress
from zoodoctor.base.errors import Damaged, Refusal

from .files import File, Kind

_BROKEN = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError, ValueError)
UNREADABLE_COMPRESSION = (
    "is compressed by a method that Python cannot unpack, such as Deflate64, which Windows uses for large files. "
    "Unpack it, and give the folder."
)
_COUNTED_FROM = 2000
"""Smaller archives are not counted, since counting reads the archive a second time."""


class _Unpacker:
    def __init__(self, archive: File, folder: Path) -> None:
        self.archive, self.folder = archive, folder
        self.members = self.bytes = 0

    def admit(self, name: str, size: int, link: str | None = None) -> Path:
        self.members += 1
        self.bytes += size
        limits.enforce_count_limit(self.archive.display_path, self.members, limits.ARCHIVE_MEMBERS, "members")
        limits.enforce_size_limit(
            self.archive.display_path, self.bytes, limits.ARCHIVE_BYTES, "an archive's unpacked size"
        )
        parts = PurePosixPath(paths.use_slashes(name)).parts
        limits.enforce_count_limit(self.archive.display_path, len(parts), limits.FOLDER_DEPTH, "levels of folders")
        escapes = link is not None and (paths.is_absolute(link) or paths.use_slashes(link).count("../") >= len(parts))
        if name.startswith(("/", "\\")) or paths.is_windows(name) or ".." in parts or escapes:
            raise Refusal(f"{self.archive.display_path} has a member that points outside its folder: {name}")
        return self.folder.joinpath(*parts)

    def write(self, source: IO[bytes], target: Path) -> None:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as copy:
                shutil.copyfileobj(source, copy, 1 << 20)
        except OSError as error:
            if error.errno is None:  # gzip and bzip2 report bad data as an OSError with no number
                raise
            raise Refusal(f"{self.archive.display_path} cannot be unpacked for reading: {error.strerror}.") from None


def unpack(archive: File, folder: Path) -> None:
    progress.announce(f"Unpacking {archive.display_path}")
    unpacker = _Unpacker(archive, folder)
    try:
        with archive.open() as stream:
            if archive.kind is Kind.ZIP:
                _unzip(stream, unpacker)
            else:
                _untar(stream, unpacker)
    except NotImplementedError:
        raise Refusal(f"{archive.display_path} {UNREADABLE_COMPRESSION}") from None
    except RuntimeError:
        raise Refusal(f"{archive.display_path} is encrypted. Unpack it, and give the folder.") from None
    except (*_BROKEN, OSError) as error:
        if archive.kind is Kind.GZIP and not unpacker.members and str(error).endswith("header"):
            raise Refusal(f"{archive.display_path} is compressed, but it is not an archive. Unpack it first.") from None
        raise Damaged(f"it cannot be unpacked ({str(error).splitlines()[0] if str(error) else 'bad data'})") from None


def _unzip(stream: IO[bytes], unpacker: _Unpacker) -> None:
    with zipfile.ZipFile(stream) as archive:
        targets = [(member, unpacker.admit(member.filename, member.file_size)) for member in archive.infolist()]
        for member, target in targets:
            if member.filename and not member.is_dir():
                with archive.open(member) as source:
                    unpacker.write(source, target)


def _untar(stream: IO[bytes], unpacker: _Unpacker) -> None:
    with tarfile.open(fileobj=stream) as archive:
        for member in archive:
            if unpacker.members == _COUNTED_FROM and archive.fileobj:
                _enforce_member_limit(archive.fileobj, member.offset, unpacker.archive.display_path)
            target = unpacker.admit(member.name, member.size, member.linkname if member.issym() else None)
            if member.isreg() and (source := archive.extractfile(member)):
                unpacker.write(source, target)
        # Only reading to the end makes the decompressor compare its checksum.
        for _ in range(16):
            if archive.fileobj is None or not archive.fileobj.read(1 << 20):
                break


def _enforce_member_limit(stream: Any, position: int, display_path: str) -> None:
    """Count members by their headers alone. tarfile takes twenty times as long for each."""
    count = _COUNTED_FROM
    with suppress(ValueError):  # the end, or a size that only tarfile can read
        while True:
            stream.seek(position)
            header = stream.read(tarfile.BLOCKSIZE)
            size = abs(int(header[124:136].strip(b"\0 "), 8))
            position += tarfile.BLOCKSIZE * (1 + math.ceil(size / tarfile.BLOCKSIZE))
            if header[156:157] not in b"xgLK":  # these headers only describe the next member
                count += 1
            limits.enforce_count_limit(display_path, count, limits.ARCHIVE_MEMBERS, "members")
