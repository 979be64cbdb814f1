"""Measure zoodoctor and what it is compared with, in turns, in one run. docs/benchmark.md gives the method.

python scripts/benchmark.py [ROUNDS]
"""

import compileall
import gzip
import importlib.util
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT.parent / "shared" / "models"
PROGRAMS = Path(sys.executable).parent
BARE_LOOP = "import sys\nfor line in open(sys.argv[1], encoding='utf-8'): pass"
LENGTHEN = """
import sys
from zoodoctor.readers.messages import message_class
source, target, times = sys.argv[1:]
graph = message_class("GraphDef").FromString(open(source, "rb").read())
first = next(node for node in graph.node if node.op == "Relu6")
for number in range(len(graph.node) * (int(times) - 1)):
    first.input[0] = graph.node.add(name=f"FeatureExtractor/filler_{number}", op="Relu", input=first.input[:1]).name
open(target, "wb").write(graph.SerializeToString())
"""
Command = list[str | Path]


def measured(command: Command) -> tuple[float, float]:
    """Wall seconds and peak megabytes of one whole process."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in ((0, 1) if "log" in command else (0,)):
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(title: str, first: Command, second: Command, rounds: int) -> None:
    pairs = [(measured(first), measured(second)) for _ in range(rounds + 1)][1:]
    cells = []
    for index, style in enumerate(("{:.2f} s", "{:.0f} MB")):
        values = [[side[index] for side in pair] for pair in pairs]
        cells += [style.format(statistics.median(column)) for column in zip(*values, strict=True)]
        cells.append(f"{statistics.median(a / b for a, b in values):.2f}")
    print("|", " | ".join([title, *cells]), "|", flush=True)


def unpacked(name: str, scratch: Path) -> Path:
    with tarfile.open(MODELS / f"{name}.tar.xz") as archive:
        archive.extractall(scratch, filter="data")
    return scratch / name


def lengthened(times: int, scratch: Path) -> Path:
    """The bundled detector, with a longer backbone. Made in a child, since a child inherits this process's peak."""
    source, folder = ROOT / "fixtures/retrained_ssd", scratch / f"nodes-{times}"
    folder.mkdir()
    (folder / "pipeline.config").write_bytes((source / "pipeline.config").read_bytes())
    name = "frozen_inference_graph.pb"
    subprocess.run([sys.executable, "-c", LENGTHEN, source / name, folder / name, str(times)], check=True)
    return folder


def long_log(megabytes: int, scratch: Path) -> Path:
    """A real debug log, with its debug lines repeated ahead of its first error."""
    lines = gzip.decompress((ROOT / "fixtures/logs/mo2019r2-retrained-ssd-debug.txt.gz").read_bytes()).splitlines(True)
    cut = next(index for index, line in enumerate(lines) if b"Failed to match" in line)
    chatter = b"".join(
        line for line in lines if b"DEBUG ]" in line and b"Namespace(" not in line and b"to match" not in line
    )
    with (scratch / f"{megabytes}.txt").open("wb") as log:
        log.writelines(lines[:cut])
        while log.tell() < megabytes * 1_000_000:
            log.write(chatter)
        log.writelines(lines[cut:])
    return Path(log.name)


def main(scratch: Path, rounds: int) -> None:
    # pip compiles what it installs, but not an editable install.
    installed = importlib.util.find_spec("zoodoctor")
    for folder in (ROOT / "rules", *((installed and installed.submodule_search_locations) or ())):
        compileall.compile_dir(folder, quiet=1)
    check, log = [PROGRAMS / "zoodoctor", "check"], [PROGRAMS / "zoodoctor", "log"]
    large, small = (
        unpacked(name, scratch) for name in ("ssd_resnet50_fpn_fixed_shape_tf1.14", "ssd_mobilenet_v2_renamed_tf1.14")
    )
    sizes = [sum(f.stat().st_size for f in folder.rglob("*") if f.is_file()) >> 20 for folder in (large, small)]
    show = [PROGRAMS / "saved_model_cli", "show", "--all", "--dir", large / "saved_model"]
    nodes = [lengthened(times, scratch) for times in (100, 10)]
    logs = [long_log(megabytes, scratch) for megabytes in (200, 20)]
    print("| A against B | Time of A | Time of B | A/B | Memory of A | Memory of B | A/B |\n" + "|---" * 7 + "|")
    compare(f"`saved_model_cli show --all` against `check`, {sizes[0]} MB export", show, [*check, large], rounds)
    compare(f"`check`, {sizes[0]} MB against {sizes[1]} MB export", [*check, large], [*check, small], rounds)
    compare("`check`, 100 against 10 times an SSD's nodes", [*check, nodes[0]], [*check, nodes[1]], rounds)
    compare("`log` against a bare loop, 200 MB", [*log, logs[0]], [sys.executable, "-c", BARE_LOOP, logs[0]], rounds)
    compare("`log`, 200 MB against 20 MB", [*log, logs[0]], [*log, logs[1]], rounds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 5)
