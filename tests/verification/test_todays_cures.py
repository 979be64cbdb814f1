"""Each of today's models that can be cured ends with an IR, which TensorFlow and NumPy judge here."""

import pytest

import zoodoctor
from helpers import written

pytestmark = pytest.mark.slow


def by_signature(key="serving_default"):
    def run(tf, folder, values):
        signature = tf.saved_model.load(str(folder)).signatures[key]
        return signature(**dict.fromkeys(signature.structured_input_signature[1], tf.constant(values)))

    return run


def by_keras(tf, folder, values):
    return tf.keras.models.load_model(next(folder.iterdir()), compile=False)(values, training=False)


def by_function(tf, folder, values):
    loaded = tf.saved_model.load(str(folder))  # it owns the variables
    return loaded.encode(values)


def by_jpeg(tf, folder, pixels):
    data = tf.io.encode_jpeg(pixels)
    pixels[:] = tf.io.decode_jpeg(data, 3)  # the IR gets what the decoder gives
    return tf.saved_model.load(str(folder)).signatures["serving_default"](data=data)


def by_session(tf, folder, values):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.train.import_meta_graph(f"{folder}/model.ckpt.meta").restore(session, f"{folder}/model.ckpt")
        return session.run("probs:0", {"x:0": values, "keep_prob:0": 1})


CURED = {
    "keras3_file": (by_keras, None),
    "keras3_h5": (by_keras, None),
    "fp16_clamped_weight": (by_signature(), None),
    "op_resize_bicubic": (by_signature(), None),
    "jpeg_bytes_input": (by_jpeg, None),
    "signatures_none": (by_function, "encode"),
    "signatures_no_default": (by_signature("encode"), "encode"),
    "tf1_training_checkpoint": (by_session, None),
}


@pytest.fixture(scope="module")
def libraries():
    return [pytest.importorskip(name) for name in ("numpy", "openvino", "tensorflow")]


@pytest.mark.parametrize("name", CURED)
def test_the_cured_ir_agrees(name, libraries, current, tmp_path):
    np, ov, tf = libraries
    original, signature = CURED[name]
    report = zoodoctor.verify(current / name, signature=signature, fix=tmp_path)
    compiled = ov.Core().compile_model(str(written(report, "ir")), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    (port,) = [port for port in compiled.inputs if len(port.partial_shape)]
    shape = [size.get_length() if size.is_static else 5 for size in port.partial_shape]
    values = np.random.default_rng(9).uniform(0, 255 if port.element_type == ov.Type.u8 else 1, shape)
    values = values.astype(port.element_type.to_dtype())
    (expected,) = map(np.asarray, tf.nest.flatten(original(tf, current / name, values)))
    actual = compiled({other: values if other == port else np.float32(1) for other in compiled.inputs})[0]
    np.testing.assert_allclose(actual, expected, atol=0.02 * abs(expected).max())


@pytest.mark.parametrize("name", ["string_lookup", "text_vectorization", "k2_h5_depthwise"])
def test_a_cure_that_needs_a_package_gives_its_install_command(name, libraries, current):
    package = "tf-keras" if name.startswith("k2") else "openvino-tokenizers"
    assert f" {package}==" in zoodoctor.check(current / name).findings[0].fix.command


@pytest.mark.parametrize("name", ["int64_overflow", "k2_lstm_stateful", "py_function", "tflite_flex"])
def test_a_model_without_a_cure_gets_no_ir_and_no_command(name, libraries, current, tmp_path):
    report = zoodoctor.verify(current / name, fix=tmp_path)
    assert (report.exit_status, report.command, report.verification.cure) == (1, None, None)
    assert list(tmp_path.glob("*.xml")) == []
