"""Print the path of a Python that has Model Optimizer 2024.6. The first call builds its environment (1.5 GB).

CONVERTER_ENV chooses where.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

REQUIREMENTS = ("openvino-dev==2024.6.0", "tensorflow==2.15.1", "fastjsonschema")


def _base_python() -> str | None:
    """TensorFlow 2.15 runs on Python 3.9 to 3.11."""
    if sys.version_info < (3, 12):
        return sys.executable
    found = filter(None, map(shutil.which, ("python3.11", "python3.10", "python3.9")))
    return next((path for path in found if not subprocess.run([path, "-V"], capture_output=True).returncode), None)


def converter_python() -> str | None:
    """None where no Python that can run it is installed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("CONVERTER_ENV") or cache / "zoodoctor-converter-env")
    python = str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
    if not (folder / ".complete").exists():
        if (base := _base_python()) is None:
            return None
        subprocess.run([base, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *REQUIREMENTS], check=True, stdout=sys.stderr)
        (folder / ".complete").touch()
    return python


if __name__ == "__main__":
    print(converter_python() or sys.exit("Model Optimizer needs Python 3.9, 3.10 or 3.11."))
