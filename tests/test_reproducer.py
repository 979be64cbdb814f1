"""A reproducer fails as the original does, and holds nothing of the user's."""

import lzma
import subprocess
import sys
import zipfile

import pytest

import zoodoctor
from helpers import RETRAINED, cli


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder := path.with_suffix(""))
    files = [file for file in folder.rglob("*") if file.is_file()]
    return folder, b"".join(lzma.decompress(f.read_bytes()) if f.suffix == ".xz" else f.read_bytes() for f in files)


def reproduced(folder, python=sys.executable):
    return subprocess.run(
        [python, "reproduce.py"], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def test_it_is_small_and_holds_no_weight_class_name_or_path(project, tmp_path):
    tf = pytest.importorskip("tensorflow")
    labels = project / "data/label_map.pbtxt"
    labels.write_text(labels.read_text() + 'item { id: 4 name: "turbine_crack" } item { id: 4 name: "turbine_crack" }')
    project = project.rename(tmp_path / "acme_secret")
    assert cli("check", project, "--reproducer", tmp_path / "bug.zip").status == 1
    _, content = unpacked(tmp_path / "bug.zip")
    graph = tf.compat.v1.GraphDef.FromString((project / "exported/frozen_inference_graph.pb").read_bytes())
    tensors = (
        node.attr["value"].tensor
        for node in graph.node
        if node.op == "Const" and "Predictor" in node.name + "Predictor" * ("Extractor" in node.name)
    )
    weights = [
        tensor.tensor_content[:16]
        for tensor in tensors
        if tensor.dtype == 1 and len(set(tensor.tensor_content[:16])) > 8
    ]
    assert len(weights) > 100
    assert [
        secret for secret in (*weights, b"turbine_crack", b"acme_secret", bytes(tmp_path)) if secret in content
    ] == []
    assert (tmp_path / "bug.zip").stat().st_size < 1_000_000


def test_a_fault_in_the_weights_is_said_to_need_them(current, tmp_path):
    report = zoodoctor.check(current / "fp16_clamped_weight", reproducer=tmp_path / "bug.zip")
    assert "cannot be reproduced without them" in report.notices[-1]


def test_a_log_alone_has_no_model_to_pack(log_of, tmp_path):
    result = cli("log", log_of("[ ERROR ]  Something new"), "--reproducer", tmp_path / "bug.zip")
    assert (result.status, "needs a TensorFlow graph" in result.err) == (2, True)


@pytest.mark.slow
def test_model_optimizer_fails_on_it_as_on_the_original(converter_python, tmp_path):
    zoodoctor.check(RETRAINED, config="ssd_v2_support.json", reproducer=tmp_path / "bug.zip")
    assert "Failed to match nodes" in reproduced(unpacked(tmp_path / "bug.zip")[0], converter_python).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "said"), [("op_svd", "Svd"), ("classifier_export", "SUCCESS"), ("keras3_file", "SUCCESS")]
)
def test_ovc_treats_it_as_the_original(name, said, current, tmp_path):
    pytest.importorskip("openvino")
    zoodoctor.check(current / name, reproducer=tmp_path / "bug.zip")
    assert said in reproduced(unpacked(tmp_path / "bug.zip")[0]).stdout
