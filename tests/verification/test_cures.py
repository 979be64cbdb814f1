"""Cured IRs, judged here by TensorFlow and NumPy, and not by verify's own comparison."""

import importlib
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import zoodoctor
from helpers import FIXTURES, RETRAINED, judged_detections, written

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def libraries():
    return [pytest.importorskip(name) for name in ("numpy", "openvino", "tensorflow")]


def run_ir(ov, model, inputs):
    return ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)


def translated(libraries, function, inputs, tmp_path):
    """What OpenVINO gives for a function, converted with all the shipped translations."""
    _, ov, tf = libraries
    steps = {
        name: importlib.import_module(f"zoodoctor.workers.steps.{name}")
        for name in ("loading", "converting", "translations")
    }
    names = importlib.import_module("zoodoctor.verification.cures").TRANSLATIONS
    specs = [tf.TensorSpec([None, *value.shape[1:]], value.dtype, f"in{n}") for n, value in enumerate(inputs)]
    traced = tf.function(function).get_concrete_function(*specs)
    graph, outputs = steps["loading"].ending_in(
        traced.graph.as_graph_def(), {f"out{n}": t.name for n, t in enumerate(traced.outputs)}
    )
    model = steps["converting"].converted(
        graph, str(tmp_path), {op: getattr(steps["translations"], name) for op, name in names.items()}
    )
    results = run_ir(ov, model, {f"in{n}": value for n, value in enumerate(inputs)})
    return [results[name] for name in outputs]


@pytest.mark.parametrize(
    ("batch", "per_class_boxes", "settings"),
    [
        (1, 1, (5, 8, 0.5, 0.3)),
        (3, 1, (4, 40, 0.3, 0.6)),
        (2, 3, (2, 9, 0.5, 0.1, True, False)),
        (2, 1, (5, 8, 0.5, 2.0)),
    ],
)
def test_combined_suppression_for_any_batch_and_limits(batch, per_class_boxes, settings, libraries, tmp_path):
    np, _, tf = libraries
    seeded = np.random.default_rng(batch)
    corners = seeded.random((batch, 30, per_class_boxes, 2), np.float32)
    inputs = [np.concatenate([corners, corners + 0.4], -1), seeded.random((batch, 30, 3), np.float32)]

    def suppress(boxes, scores):
        return tf.image.combined_non_max_suppression(boxes, scores, *settings)

    for actual, expected in zip(translated(libraries, suppress, inputs, tmp_path), suppress(*inputs), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("size", [(7, 9), (40, 31)])
@pytest.mark.parametrize(
    ("method", "antialias"),
    [("bicubic", False), ("bicubic", True), ("bilinear", True), ("lanczos3", True), ("gaussian", False)],
)
def test_resizing_up_and_down(size, method, antialias, libraries, tmp_path):
    np, _, tf = libraries
    pictures = np.random.default_rng(1).random((2, 16, 20, 3), np.float32)
    (actual,) = translated(
        libraries, lambda x: tf.image.resize(x, size, method, antialias=antialias), [pictures], tmp_path
    )
    tolerance = 1e-2 if method == "gaussian" else 3e-3  # that kernel ends in a step, on which rounding decides
    np.testing.assert_allclose(actual, tf.image.resize(pictures, size, method, antialias=antialias), atol=tolerance)


def test_dilation_and_segment_means(libraries, tmp_path):
    np, _, tf = libraries
    seeded = np.random.default_rng(2)
    pictures, kernel = seeded.normal(size=(5, 9, 8, 2)).astype("f"), seeded.normal(size=(3, 2, 2)).astype("f")

    def both(x):
        return tf.nn.dilation2d(x, kernel, [1, 2, 1, 1], "SAME", "NHWC", [1] * 4), tf.math.segment_mean(
            x, [0, 0, 1, 3, 3]
        )

    for actual, expected in zip(translated(libraries, both, [pictures], tmp_path), both(pictures), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_the_script_rebuilds_an_ir_that_agrees_and_the_reproducer_is_shrunk(libraries, tmp_path):
    np, ov, tf = libraries
    report = zoodoctor.verify(FIXTURES / "yolo", fix=tmp_path / "fixed", reproducer=tmp_path / "bug.zip")
    script = written(report, "script")
    assert (report.verification.converted, report.verification.cure.steps[-1]) == (
        False,
        "translate CombinedNonMaxSuppression",
    )
    assert (str(script) in report.command, "import zoodoctor" in script.read_text()) == (True, False)
    subprocess.run([sys.executable, script, tmp_path / "again"], check=True, capture_output=True)
    picture = np.random.default_rng(4).random((1, 64, 64, 3), np.float32) * 255
    expected = tf.saved_model.load(str(FIXTURES / "yolo")).signatures["serving_default"](image=picture)
    actual = run_ir(ov, str(tmp_path / "again/model.xml"), picture)
    for name in ("scores", "count"):
        np.testing.assert_allclose(actual[name], expected[name], atol=0.01)
    assert "seen to fail" in report.notices[-1]
    graph = tf.compat.v1.GraphDef.FromString(zipfile.ZipFile(tmp_path / "bug.zip").read("model.pb"))
    assert [node.op for node in graph.node if node.op not in ("Const", "Placeholder")] == ["CombinedNonMaxSuppression"]


@pytest.mark.parametrize("seed", [1, 5, 7])
def test_a_clamped_weight_at_a_seeded_depth_is_placed_and_alone_kept_in_fp32(seed, libraries, tmp_path):
    np, ov, tf = libraries
    seeded, depth = np.random.default_rng(seed), random.Random(seed).randrange(5, 35)
    with tf.Graph().as_default() as graph:
        flow = tf.compat.v1.placeholder(tf.float32, [8, 64], "x")
        for index in range(40):
            kernel = np.linalg.qr(seeded.normal(size=(64, 64)))[0].astype("f")
            kernel[3, 4] = 3e5 if index == depth else kernel[3, 4]
            flow = tf.nn.leaky_relu(tf.matmul(flow, kernel, name=f"dense_{index}"), 0.9, name=f"bend_{index}")
    (tmp_path / "net.pb").write_bytes(graph.as_graph_def().SerializeToString())
    assert zoodoctor.check(tmp_path / "net.pb").command.endswith("--compress_to_fp16=False")
    report = zoodoctor.verify(tmp_path / "net.pb", fix=tmp_path / "fixed")
    first = report.to_dict()["verification"]["first_divergence"]
    assert (first["tensor"], first["operation"], "clamped" in first["why"]) == (f"dense_{depth}", "MatMul", True)
    assert written(report, "ir").with_suffix(".bin").stat().st_size < 42 * 64 * 64 * 2
    x = seeded.random((8, 64), np.float32)
    expected = tf.compat.v1.Session(graph=graph).run(flow, {"x:0": x})
    np.testing.assert_allclose(run_ir(ov, str(written(report, "ir")), x)[0], expected, atol=0.02 * abs(expected).max())


@pytest.mark.parametrize("generation", [1, 2])
def test_detection_output_is_static_and_gives_tensorflows_ten_best(generation, libraries, model, tmp_path):
    export = RETRAINED if generation == 1 else model("ssd_mobilenet_v2_tf2.8")
    options = {"detection_output": True, "layout": "nchw", "converter_args": ["--compress_to_fp16=False"]}
    xml = written(zoodoctor.verify(export, fix=tmp_path, **options), "ir")
    kinds = {op.get_type_name() for op in libraries[1].Core().read_model(xml).get_ops()}
    assert kinds & {"DetectionOutput", "Loop", "If"} == {"DetectionOutput"}
    assert judged_detections(sys.executable, export, xml) == "10/10"


def test_code_in_a_keras_file_is_left_to_the_user(libraries, current):
    with pytest.raises(zoodoctor.Refusal, match="safe_mode=False"):
        zoodoctor.verify(Path(current / "keras3_lambda"))
