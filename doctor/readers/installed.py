"""The packages of a Python environment, read from their metadata. None of them is imported."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from ..errors import Refusal

_TENSORFLOW_NAMES = ("tensorflow", "tensorflow-cpu", "tensorflow-gpu", "tensorflow-intel", "tensorflow-macos")


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    metadata: Path

    @property
    def numbers(self) -> tuple[int, ...]:
        return version_numbers(self.version)


@dataclass(frozen=True)
class Environment:
    python: tuple[int, int] | None
    packages: dict[str, Package]

    @property
    def tensorflow(self) -> Package | None:
        return next((self.packages[name] for name in _TENSORFLOW_NAMES if name in self.packages), None)


def version_numbers(version: str) -> tuple[int, ...]:
    match = re.match(r"\d{1,9}(\.\d{1,9})*", version)
    return tuple(int(part) for part in match[0].split(".")) if match else ()


def read_environment(prefix: str | None = None) -> Environment:
    """The environment in the folder `prefix` (a virtualenv or a conda environment), or this one."""
    if prefix is None:
        return Environment(sys.version_info[:2], _packages([Path(entry) for entry in sys.path if entry]))
    root = Path(prefix)
    folders = [*sorted(root.glob("lib*/python*/*-packages")), *root.glob("[Ll]ib/site-packages")]
    if not folders:
        raise Refusal(f"{prefix} is no Python environment: it has no site-packages folder.")
    settings = root / "pyvenv.cfg"
    clues = str(folders[-1].relative_to(root)) + (settings.read_text(errors="replace") if settings.is_file() else "")
    version = re.search(r"(?:python|version(?:_info)? = )(\d)\.(\d+)", clues)
    return Environment((int(version[1]), int(version[2])) if version else None, _packages(folders))


def _packages(folders: list[Path]) -> dict[str, Package]:
    packages: dict[str, Package] = {}
    for folder in folders:
        try:
            names = sorted(entry.name for entry in folder.iterdir())
        except OSError:
            continue
        for name in names:
            if match := re.fullmatch(r"([\w.]+?)-(\d[^-]*?)(?:-.*)?\.(?:dist-info|egg-info|egg)", name):
                project = match[1].lower().replace("_", "-")
                packages.setdefault(project, Package(project, match[2], folder / name))
    return packages
