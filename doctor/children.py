"""Run TensorFlow or a converter in a child process, which may crash or hang without taking zoodoctor along."""

import json
import os
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import Refusal
from .project.models import Model

_WORKERS = Path(__file__).parent / "workers"
# CI=true is what turns OpenVINO's usage statistics off.
_QUIET = {"CI": "true", "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": "-1", "PYTHONIOENCODING": "utf-8"}
_SIDE_EFFECTS = frozenset(
    {"WriteFile", "ReadFile", "MatchingFiles", "PyFunc", "PyFuncStateless", "EagerPyFunc", "ImmutableConst", "Save",
     "SaveSlices", "Rpc", "TryRpc", "RpcCall", "RpcClient", "RpcServer", "DebugIdentity", "DebugIdentityV2",
     "DebugIdentityV3", "CreateSummaryFileWriter", "DatasetToTFRecord", "DataServiceDataset", "Abort"}
)  # fmt: skip


class ChildFailed(Exception):
    """The message says what became of the child."""

    def __init__(self, message: str, last_words: str = "") -> None:
        super().__init__(message)
        self.last_words = last_words


@dataclass(frozen=True)
class Children:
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


def side_effects(model: Model, outputs: Sequence[str] = ()) -> list[str]:
    """Operations by which a graph could reach outside itself. TensorFlow is never given such a graph."""
    if model.meta is None or model.served is None:
        return []
    served = model.meta.graph.pruned_to(outputs) if outputs and not model.served.is_inlined else model.served.graph
    # Loading a SavedModel runs more than what it serves. Its saver, which every one has, is never run.
    graph = model.meta.graph if model.is_saved_model else served
    protos = [node.proto for node in graph] + [
        node for function in graph.functions.values() for node in function.node_def
    ]
    found = {proto.op for proto in protos} & _SIDE_EFFECTS | served.operation_counts.keys() & {"SaveV2"}
    prints = [proto for proto in protos if proto.op == "PrintV2" and "output_stream" in proto.attr]
    return sorted(found | {proto.op for proto in prints if b"://" in proto.attr["output_stream"].s})
