"""Run TensorFlow or a converter in a child process, which may crash or hang without taking zoodoctor along."""

import json
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from zoodoctor.base.errors import Refusal

_WORKERS = Path(__file__).parent
# CI=true is what turns OpenVINO's usage statistics off.
_QUIET = {"CI": "true", "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": "-1", "PYTHONIOENCODING": "utf-8"}


class ChildFailed(Exception):
    """The message says what became of the child."""

    def __init__(self, message: str, last_words: str = "") -> None:
        super().__init__(message)
        self.last_words = last_words


class Children(NamedTuple):
    scratch: Path
    timeout: float

    def run(self, what: str, command: list[str], log: Path) -> int:
        """The exit status. Both output streams go to `log`."""
        with log.open("wb") as output:
            try:
                child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    cwd=self.scratch,
                    env=os.environ | _QUIET,
                    start_new_session=True,
                )
            except OSError as error:
                raise Refusal(f"{command[0]} cannot be run: {error.strerror}.") from None
            try:
                return child.wait(self.timeout)
            except subprocess.TimeoutExpired:
                raise ChildFailed(f"{what} did not end within {self.timeout:g} seconds", _last_line(log)) from None
            finally:
                _end(child)

    def work(self, what: str, python: str, worker: str, **job: Any) -> Any:
        """Run a script of zoodoctor/workers, and return what it wrote."""
        files = {name: self.scratch / f"{worker}.{name}" for name in ("job", "result", "log")}
        files["result"].unlink(missing_ok=True)
        files["job"].write_text(json.dumps(job))
        status = self.run(
            what, [python, str(_WORKERS / f"{worker}.py"), str(files["job"]), str(files["result"])], files["log"]
        )
        if status or not files["result"].exists():
            raise ChildFailed(f"{what} {ending(status)}", _last_line(files["log"]))
        return json.loads(files["result"].read_text())


def ending(status: int) -> str:
    if status < 0:
        return f"crashed with {signal.Signals(-status).name}"
    return f"failed with exit status {status}" if status else "gave no result"


def _end(child: "subprocess.Popen[bytes]") -> None:
    """Model Optimizer starts a child of its own, so the whole group goes."""
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(child.pid, signal.SIGKILL)
        else:
            child.kill()
    child.wait()


def _last_line(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - 8000))
        lines = [line for line in stream.read().decode(errors="replace").splitlines() if line.strip()]
    return next(
        (line for line in reversed(lines) if "Error" in line and not line.startswith(" ")), lines[-1] if lines else ""
    )
