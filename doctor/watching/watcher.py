"""Puts the hooks on the path of a program that is about to start."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_HOOKS = Path(__file__).with_name("hooks")


@contextmanager
def prepare_hooks(is_reference: bool = False) -> Iterator[Path]:
    """Yield a private folder for the hooks and what they record. It is deleted afterwards."""
    with TemporaryDirectory(prefix="zoodoctor-") as folder:
        for name in ("sitecustomize.py", "zoodoctor_patches.py", "zoodoctor_recorder.py"):
            shutil.copy(_HOOKS / name, folder)
        if is_reference:
            Path(folder, "is_reference").touch()
        yield Path(folder)


def build_environment(folder: Path) -> dict[str, str]:
    own = os.environ.get("PYTHONPATH")
    return {"PYTHONUNBUFFERED": "1", **os.environ, "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), own]))}


def has_records(folder: Path) -> bool:
    return any(folder.glob("*.json"))


def run_reference(command: str, folder: Path) -> str | None:
    """Run the user's --reference. Return why it failed, if it did."""
    run = subprocess.run(
        command, shell=True, env=build_environment(folder), stdin=subprocess.DEVNULL, capture_output=True
    )
    if run.returncode == 0:
        return None
    last = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"it ended with exit status {run.returncode} ({last[:200]})"
