"""Set up .venv-dev, then run the linters and the tests. Further arguments go to pytest.

python3 scripts/run_tests.py [-m "not slow"]
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-dev"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
CONVERTER_ENV = ROOT.parent / "shared/tools/converter-env"


def run(*command: str | Path) -> None:
    if status := subprocess.run(command, cwd=ROOT, env=os.environ | {"CI": "true"}, check=False).returncode:
        sys.exit(status)


def main(arguments: list[str]) -> None:
    if not (PROGRAMS / "pip").exists():
        venv.create(ENVIRONMENT, with_pip=True)
    # Strict mode lays the two source folders out as the one package that mypy and import-linter expect.
    run(PROGRAMS / "pip", "install", "-q", "-e", ".[dev]", "--config-settings", "editable_mode=strict")
    run(PROGRAMS / "ruff", "check")
    run(PROGRAMS / "ruff", "format", "--check")
    run(PROGRAMS / "mypy", "-p", "zoodoctor")
    run(PROGRAMS / "lint-imports", "--no-cache")
    if CONVERTER_ENV.exists() and shutil.which("python3.11"):
        run(CONVERTER_ENV)  # here, so that two test workers do not build it at once
    workers = str(min(os.cpu_count() or 1, 4))
    run(PROGRAMS / "pytest", "-q", "-rs", "-n", workers, "--dist", "worksteal", "--durations", "10", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
