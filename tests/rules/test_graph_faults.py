"""Small graphs, built by TensorFlow, with one fault each."""

import pytest

import zoodoctor
from helpers import alarms

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1


def saved(tmp_path, build, shape=(1, 8, 8, 3), dtype=tf.float32):
    with tf.Graph().as_default() as graph:
        picture = tf.cast(v1.placeholder(dtype, shape, "picture"), tf.float32)
        tf.identity(build(tf.nn.conv2d(picture, tf.ones([1, 1, 3, 4]), 1, "SAME")), "result")
    (tmp_path / "frozen_inference_graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return tmp_path


def normalised(training):
    moments = (None, None) if training else ([0.0] * 4, [1.0] * 4)
    return lambda x: v1.nn.fused_batch_norm(x, [1.0] * 4, [0.0] * 4, *moments, is_training=training)[0]


def test_a_classifier_gets_no_detectors_note_and_no_json(tmp_path):
    report = zoodoctor.check(saved(tmp_path, tf.nn.softmax), fix=tmp_path / "fixed")
    assert (report.findings, report.written) == ((), ())
    assert "config" not in report.command


def test_a_detector_of_another_make_gets_ovc_and_no_guessed_json(tmp_path):
    def suppress(x):
        return tf.image.non_max_suppression(tf.reshape(tf.exp(x), [-1, 4]), tf.reshape(x[..., 0], [-1]), 5)

    report = zoodoctor.check(saved(tmp_path, suppress), openvino="2024.6")
    assert "cannot be established" in report.findings[0].title
    assert (report.changes, report.command.split()[0]) == ((), "ovc")


@pytest.mark.parametrize(
    ("build", "options", "release", "expected"),
    [
        (normalised(True), {}, None, ["training-graph-frozen"]),
        (normalised(False), {}, None, []),
        (normalised(False), {}, "2019R3", ["converter-too-old"]),
        (lambda x: x * tf.cast(v1.placeholder(tf.bool, (), "phase"), tf.float32), {}, None, ["training-graph-frozen"]),
        (tf.nn.relu, {"shape": (None, 8, 8, 3)}, "2021.4", ["input-shape-undefined"]),
        (tf.nn.relu, {"shape": (None, 8, 8, 3)}, "2022.1", []),
        (tf.nn.relu, {"dtype": tf.uint16}, "2021.4", ["unsupported-data-type"]),
        (tf.math.digamma, {}, "2024.6", ["unsupported-operation"]),
        (tf.math.is_finite, {}, "2021.4", ["unsupported-operation"]),
        (tf.math.is_finite, {}, "2024.6", []),
        (lambda x: tf.quantization.fake_quant_with_min_max_vars(x, -1.0, 1.0), {}, "2019R1", ["quantized-graph"]),
        (lambda x: x * v1.get_variable("w", ()), {}, None, ["graph-not-frozen"]),
    ],
)
def test_a_graphs_fault(build, options, release, expected, tmp_path):
    assert alarms(zoodoctor.check(saved(tmp_path, build, **options), openvino=release)) == expected
