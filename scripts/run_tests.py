"""Set up .venv-dev and Model Optimizer's environment, then run the linters and the tests.

python3 scripts/run_tests.py [--lint | PYTEST ARGUMENTS, such as -m "not slow"]
"""

import os
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from converter_env import converter_python

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv-dev"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def run(*command: str | Path, folder: Path = ROOT) -> None:
    if status := subprocess.run(command, cwd=folder, env=os.environ | {"CI": "true"}, check=False).returncode:
        sys.exit(status)


def copy_openvino_stubs(layout: Path) -> None:
    """Each of OpenVINO's stubs begins with `# type: ignore`, which makes mypy skip it. The copies lack that line."""
    packages = next(ENVIRONMENT.glob("Lib/site-packages" if os.name == "nt" else "lib/*/site-packages"))
    for stub in packages.glob("openvino/**/*.pyi"):
        copy = layout / stub.relative_to(packages)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(stub.read_text(encoding="utf-8").removeprefix("# type: ignore"), encoding="utf-8")


def lint() -> None:
    run(PROGRAMS / "ruff", "check")
    run(PROGRAMS / "ruff", "format", "--check")
    # mypy and import-linter need the two source folders laid out as the one package that they install as.
    layout = ROOT / "build" / "lint"
    shutil.rmtree(layout / "zoodoctor", ignore_errors=True)
    shutil.copytree(ROOT / "doctor", layout / "zoodoctor")
    shutil.copytree(ROOT / "rules", layout / "zoodoctor" / "rules")
    copy_openvino_stubs(layout)
    run(PROGRAMS / "mypy", "--config-file", ROOT / "pyproject.toml", "-p", "zoodoctor", folder=layout)
    run(PROGRAMS / "lint-imports", "--no-cache", ROOT / "pyproject.toml", folder=layout)


def main(arguments: list[str]) -> None:
    if arguments == ["--lint"]:
        return lint()
    with ThreadPoolExecutor() as pool:
        # It is built here, beside the other installation, so that two test workers do not build it at once.
        converter = None if "not slow" in arguments else pool.submit(converter_python)
        if not (PROGRAMS / "pip").exists():
            venv.create(ENVIRONMENT, with_pip=True)
        run(PROGRAMS / "pip", "install", "-q", "-e", ".[dev]")
        lint()
        if converter:
            converter.result()
    workers = str(min(os.cpu_count() or 1, 4))
    return run(PROGRAMS / "pytest", "-q", "-rs", "-n", workers, "--dist", "worksteal", "--durations", "10", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
