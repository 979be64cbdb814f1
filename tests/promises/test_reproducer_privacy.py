"""No reproducer holds a value of the user's model, as text or as bytes."""

import lzma
import zipfile

import pytest

import zoodoctor

np = pytest.importorskip("numpy")
tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

VALUES = np.random.default_rng(0).normal(size=(16, 16)).astype("float32")
WORDS = ["turbinecrack", "weldporosity", "rustbloom"]


def build_keras_model():
    ids, words = keras.Input((4,), dtype="int32"), keras.Input((1,), dtype="string")
    rows = keras.layers.Embedding(16, 16, embeddings_initializer=keras.initializers.Constant(VALUES))(ids)
    rows = keras.layers.Normalization(mean=VALUES[0].tolist(), variance=np.abs(VALUES[1]).tolist())(rows)
    found = keras.layers.StringLookup(vocabulary=WORDS)(words)
    return keras.Model([ids, words], [keras.ops.matmul(rows, VALUES), found])


def save_keras(folder):
    build_keras_model().save(folder / "model.keras")
    return folder / "model.keras"


def save_hdf5(folder):
    build_keras_model().save(folder / "model.h5")
    return folder / "model.h5"


def save_saved_model(folder):
    build_keras_model().export(folder / "saved", verbose=False)
    return folder / "saved"


def save_frozen_graph(folder):
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [1, 16], "x")
        tf.identity((x - VALUES[0, :3].tolist()[0]) @ VALUES * VALUES[1], "y")
        tf.constant(WORDS, name="labels")
    (folder / "frozen.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return folder / "frozen.pb"


@pytest.mark.slow
@pytest.mark.parametrize("save", [save_keras, save_hdf5, save_saved_model, save_frozen_graph])
def test_no_value_or_word_is_in_the_zip(save, tmp_path):
    zoodoctor.check(save(tmp_path), reproducer=tmp_path / "bug.zip")
    with zipfile.ZipFile(tmp_path / "bug.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    content = b"".join(lzma.decompress(data) if name.endswith(".xz") else data for name, data in members.items())
    assert "reproduce.py" in members
    secrets = [word.encode() for word in WORDS]
    secrets += [f"{abs(value):.9f}"[:8].encode() for value in VALUES.ravel()]
    secrets += [row[:2].tobytes() for row in VALUES] + [VALUES[0, 0].tobytes()]
    assert [secret for secret in secrets if secret in content] == []


@pytest.mark.slow
def test_a_nested_lambda_is_code(tmp_path):
    layer = keras.layers.TimeDistributed(keras.layers.Lambda(lambda x: x * 2))
    keras.Sequential([keras.Input((3, 4)), layer]).save(tmp_path / "model.keras")
    report = zoodoctor.check(tmp_path / "model.keras", reproducer=tmp_path / "bug.zip")
    assert "holds code" in report.write_failure
    assert not (tmp_path / "bug.zip").exists()
