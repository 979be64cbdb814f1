"""The list that --fix keeps of the files it wrote into a folder."""

import json
from pathlib import Path

MANIFEST_NAME = ".zoodoctor-written.json"
MANIFEST_FORMAT = 1


def read_manifest(folder: Path) -> dict[str, str]:
    """Return each file's name, and the SHA-256 it had when it was written."""
    path = folder / MANIFEST_NAME
    try:
        files = json.loads(path.read_bytes())["files"] if path.is_file() else {}
        return {str(name): str(digest) for name, digest in files.items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {}


def list_written_files(folder: str | None) -> tuple[tuple[str, str], ...]:
    return tuple(read_manifest(Path(folder)).items()) if folder else ()
