"""Fuzz one reader with atheris (pip install atheris). Any exception but Refusal is a fault.

python scripts/fuzz.py READER -max_total_time=60
"""

import gzip
import io
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["zoodoctor"]):
    import zoodoctor
    from zoodoctor.engine.catalogue import load_rules
    from zoodoctor.readers.messages import get_message_class
    from zoodoctor.reports.html import render_html

    load_rules()

ROOT = Path(__file__).resolve().parent.parent
EXPORT = ROOT / "fixtures/retrained_ssd"
IR = b"""<net name="n" version="10"><layers>
<layer name="a" type="Loop" version="opset5"><data offset="0" size="4"/></layer>
</layers></net>"""


def member(model: str, ending: str) -> bytes:
    with tarfile.open(ROOT / f"fixtures/models/{model}.tar.xz") as archive:
        content = archive.extractfile(next(found for found in archive if found.name.endswith(ending)))
        return content.read() if content else b""


def small_graph(message: str, as_text: bool = False) -> bytes:
    graph = get_message_class("GraphDef")()
    shape = graph.node.add(name="image_tensor", op="Placeholder").attr["shape"].shape
    for size in (1, 8, 8, 3):
        shape.dim.add(size=size)
    for number, op in enumerate(("Unpack", "Pack", "Conv2D", "Transpose", "Unpack", "Exp", "VariableV2", "Mul")):
        graph.node.add(name=f"n{number}", op=op, input=[graph.node[-1].name])
    meta = get_message_class("MetaGraphDef")(graph_def=graph)
    meta.signature_def["serving_default"].outputs["y"].name = "n7:0"
    whole = {"GraphDef": graph, "MetaGraphDef": meta, "SavedModel": get_message_class("SavedModel")(meta_graphs=[meta])}
    return str(whole[message]).encode() if as_text else bytes(whole[message].SerializeToString())


def zipped(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def small_file(name: str) -> list[bytes]:
    return [(ROOT / "fixtures/small" / name).read_bytes()]


project = partial(member, "ssd_trained_project_tf1.14")
READERS: dict[str, tuple[str, Callable[[], list[bytes]]]] = {
    "graph": ("frozen.pb", lambda: [small_graph("GraphDef")]),
    "text-graph": ("graph.pbtxt", lambda: [small_graph("GraphDef", as_text=True)]),
    "meta-graph": ("model.ckpt.meta", lambda: [small_graph("MetaGraphDef")]),
    "saved-model": ("saved_model.pb", lambda: [small_graph("SavedModel"), small_graph("SavedModel", as_text=True)]),
    "index": ("model.ckpt.index", lambda: [project("exported/model.ckpt.index")]),
    "state": ("checkpoint", lambda: [project("training/checkpoint")]),
    "config": ("pipeline.config", lambda: [(EXPORT / "pipeline.config").read_bytes()]),
    "label-map": ("label_map.pbtxt", lambda: [project("label_map.pbtxt")]),
    "records": ("a.record", lambda: [project("val.record")[:8000]]),
    "json": ("a.json", lambda: [zoodoctor.check(EXPORT).changes[0].content.encode()]),
    "ir": ("net.xml", lambda: [IR]),
    "keras": ("a.h5", lambda: [member("keras_lambda_py3.7", ".h5")]),
    "keras-config": ("a.keras", lambda: [zipfile.ZipFile(ROOT / "fixtures/small/model.keras").read("config.json")]),
    "tflite": ("a.tflite", partial(small_file, "model.tflite")),
    "events": ("events.out.tfevents.1", partial(small_file, "events.out.tfevents.1")),
    "voc": ("a.xml", partial(small_file, "boxes.xml")),
    "csv": ("a.csv", partial(small_file, "boxes.csv")),
    "coco": ("a.json", partial(small_file, "boxes.json")),
    "archive": ("a.zip", lambda: [zipped({"a/net.xml": IR}), gzip.compress(tarfile.TarInfo("a").tobuf())]),
    "log": ("a.txt", lambda: [path.read_bytes() for path in (ROOT / "tests/rules/examples").iterdir()]),
}


def examine(path: Path, data: bytes) -> None:
    # Bytes that are changed inside an archive would only ever fail its checksum.
    path.write_bytes(zipped({"config.json": data, "model.weights.h5": b""}) if path.suffix == ".keras" else data)
    try:
        report = zoodoctor.log(path) if path.suffix == ".txt" else zoodoctor.check(path)
    except zoodoctor.Refusal:
        return
    if report.exit_status == 2:
        raise AssertionError([check for check in report.checks if check.status.value == "crashed"])
    if len(data) % 50 == 0:  # the page takes far longer than the examination
        render_html(report)


def main(scratch: Path, reader: str, options: list[str]) -> None:
    name, seeds = READERS[reader]
    for folder in ("seeds", "input"):
        (scratch / folder).mkdir()
    for number, seed in enumerate(seeds()):
        (scratch / "seeds" / str(number)).write_bytes(seed)
    atheris.Setup(
        [sys.argv[0], str(scratch / "seeds"), "-timeout=20", *options], partial(examine, scratch / "input" / name)
    )
    atheris.Fuzz()


if __name__ == "__main__":
    if sys.argv[1:2] not in [[name] for name in READERS]:
        sys.exit(f"Name a reader: {', '.join(READERS)}")
    main(Path(tempfile.mkdtemp(prefix="zoodoctor-fuzz-")), sys.argv[1], sys.argv[2:])
