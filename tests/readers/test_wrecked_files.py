"""Seeded property tests: a wrecked file gives a finding or a refusal, never a crash, and never an all-clear."""

import gzip
import io
import random
import zipfile

import pytest

import zoodoctor
from helpers import FIXTURES, LOGS, PROJECT, RETRAINED, alarms

ROUNDS = 12
IR = '<?xml version="1.0"?>\n<net name="n" version="10">\n<layers>\n' + '<layer name="x" type="Add"/>\n' * 30


def truncated(data, seeded):
    return data[: seeded.randrange(len(data.rstrip()) - 1)]


def flipped(data, seeded):
    wreck = bytearray(data)
    for _ in range(seeded.choice((1, 3, 30))):
        wreck[seeded.randrange(len(wreck))] ^= 1 << seeded.randrange(8)
    return bytes(wreck)


def noisy(data, seeded):
    return data[: seeded.choice((0, 8, 60, len(data) // 2))] + seeded.randbytes(max(len(data) // 2, 200))


def zipped(name, data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


SMALL = {
    "model.keras": (truncated,),
    "model.tflite": (truncated,),
    "boxes.xml": (truncated,),
    "boxes.csv": (),
    "boxes.json": (truncated,),
    "events.out.tfevents.1": (),
}


@pytest.fixture
def samples(model):
    """Each file's name, its healthy content, and the wrecks that cannot leave it valid."""
    project, every = model(PROJECT), (truncated, flipped, noisy)
    # A flipped bit in a weight or in a name, or a text cut between two blocks, leaves a valid file.
    return {
        "frozen_inference_graph.pb": ((RETRAINED / "frozen_inference_graph.pb").read_bytes(), (truncated, noisy)),
        "saved_model.pb": ((project / "exported/saved_model/saved_model.pb").read_bytes(), (truncated, noisy)),
        "model.ckpt.meta": ((project / "exported/model.ckpt.meta").read_bytes(), (truncated, noisy)),
        "model.ckpt.index": ((project / "exported/model.ckpt.index").read_bytes(), (truncated, noisy)),
        "graph.pbtxt": (
            b'node {\n  name: "a"\n  op: "Placeholder"\n  attr { key: "k" value { i: 1 } }\n}\n',
            every[::2],
        ),
        "checkpoint": (b'model_checkpoint_path: "model.ckpt"\n', every),
        "pipeline.config": ((project / "pipeline.config").read_bytes(), (noisy,)),
        "label_map.pbtxt": ((project / "data/label_map.pbtxt").read_bytes(), (noisy,)),
        "val.record": ((project / "data/val.record").read_bytes(), every),
        "custom.json": (zoodoctor.check(RETRAINED).changes[0].content.encode(), (truncated, noisy)),
        "net.xml": ((IR + "</layers></net>").encode(), (truncated, noisy)),
        "model.h5": (next(model("keras_lambda_py3.7").glob("*.h5")).read_bytes(), (truncated,)),
        **{name: ((FIXTURES / "small" / name).read_bytes(), fatal) for name, fatal in SMALL.items()},
        "labels.zip": (zipped("label_map.pbtxt", (project / "data/label_map.pbtxt").read_bytes()), (truncated, noisy)),
    }


NAMES = ["frozen_inference_graph.pb", "saved_model.pb", "model.ckpt.meta", "model.ckpt.index", "graph.pbtxt"]
NAMES += ["checkpoint", "pipeline.config", "label_map.pbtxt", "val.record", "custom.json", "net.xml", "model.h5"]


@pytest.mark.slow
@pytest.mark.no_cover
@pytest.mark.parametrize("wreck", [truncated, flipped, noisy])
@pytest.mark.parametrize("name", [*NAMES, *SMALL, "labels.zip"])
def test_a_wrecked_file(name, wreck, samples, model, tmp_path):
    data, fatal = samples[name]
    if name.startswith("model.ckpt"):
        for part in model(PROJECT).glob("exported/model.ckpt.*"):
            (tmp_path / part.name).write_bytes(part.read_bytes())
    for seed in range(ROUNDS):
        (tmp_path / name).write_bytes(wreck(data, random.Random(seed)))
        try:
            found = alarms(zoodoctor.check(tmp_path / name, python="3.7", openvino="2021.4"))
        except zoodoctor.Refusal as refusal:
            assert name in str(refusal)
        else:
            assert set(found) - {"graph-not-frozen"} or wreck not in fatal, seed


def test_a_zip_member_without_a_name_is_passed_over(tmp_path):
    (tmp_path / "a.zip").write_bytes(zipped("x", b"").replace(b"x", b"\0"))
    with pytest.raises(zoodoctor.Refusal, match="holds no graph"):
        zoodoctor.check(tmp_path / "a.zip")


@pytest.mark.parametrize("wreck", [truncated, flipped, noisy])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: data.decode().encode("utf-16")])
def test_a_wrecked_log_of_a_failure_is_never_called_a_success(wreck, pack, log_of):
    data = pack((LOGS / "mo2019r2-fixed-shape-fpn.txt").read_bytes())
    for seed in range(3 * ROUNDS):
        try:
            report = zoodoctor.log(log_of(wreck(data, random.Random(seed))))
        except zoodoctor.Refusal as refusal:
            assert "run.txt" in str(refusal)
        else:
            assert alarms(report) or "shows no end" in report.verdict, seed
