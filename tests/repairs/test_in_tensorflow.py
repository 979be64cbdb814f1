"""Each kind of repaired file works in TensorFlow, where the original fails."""

import shutil

import pytest

import zoodoctor
from helpers import PROJECT, alarms, edit, written

np = pytest.importorskip("numpy")

tf = pytest.importorskip("tensorflow")
v1 = tf.compat.v1
SSD_13 = "ssd_mobilenet_v2_tf1.13"
PICTURE = np.random.RandomState(0).randint(0, 255, (1, 300, 300, 3), np.uint8)


def train_one_step(meta, prefix):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        v1.train.import_meta_graph(str(meta)).restore(session, str(prefix))
        variables = v1.trainable_variables()
        loss = tf.reduce_mean(graph.get_tensor_by_name("concat_1:0") ** 2)
        step = v1.train.GradientDescentOptimizer(1e-4).minimize(loss)
        before, _ = session.run([loss, step], {"image_tensor:0": PICTURE})
        return [variable.op.name for variable in variables], before, session.run(loss, {"image_tensor:0": PICTURE})


@pytest.mark.slow
def test_an_optimizer_attaches_to_the_rebuilt_meta_graph(copy_of, model, tmp_path):
    export = copy_of(PROJECT) / "exported"
    with pytest.raises(ValueError, match="No variables to optimize"):
        train_one_step(export / "model.ckpt.meta", export / "model.ckpt")
    repaired = written(zoodoctor.check(export, fix=tmp_path / "fixed"), "meta-graph")
    names, before, after = train_one_step(repaired, export / "model.ckpt")
    assert after < before

    trainers = v1.MetaGraphDef.FromString(max(model(PROJECT).glob("training/*.meta")).read_bytes())
    definitions = trainers.collection_def["trainable_variables"].bytes_list.value
    assert len(names) == len(definitions)
    assert all(f"{name}:0".encode() in b"".join(definitions) for name in names)

    shutil.copy(repaired, export / "model.ckpt.meta")
    assert "empty-variable-collections" not in [finding.rule for finding in zoodoctor.check(export).findings]


def run_frozen(path, feed, output):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name="")
        return session.run(output, feed)


@pytest.mark.slow
def test_a_graph_frozen_from_the_checkpoint_equals_the_exporters(copy_of, tmp_path):
    export = copy_of(SSD_13)
    (export / "frozen_inference_graph.pb").rename(tmp_path / "original")
    shutil.rmtree(export / "saved_model")
    report = zoodoctor.check(export, fix=tmp_path / "fixed")
    frozen = written(report, "frozen-graph")
    assert str(frozen) in report.command
    scores = [
        run_frozen(path, {"image_tensor:0": PICTURE}, "detection_scores:0") for path in (frozen, tmp_path / "original")
    ]
    assert np.allclose(*scores)
    shutil.copy(frozen, export)
    assert alarms(zoodoctor.check(export)) == []


def unfrozen(folder, save):
    folder.mkdir()
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, (1,), "x")
        y = tf.identity(x * v1.get_variable("w", initializer=3.0), "y")
        tf.identity(x + v1.get_variable("b", initializer=1.0, use_resource=False), "z")
        session.run(v1.global_variables_initializer())
        save(session, x, y)
    return folder


@pytest.mark.slow
def test_an_unfrozen_graph_is_frozen_once_its_outputs_are_named(tmp_path):
    def save(session, x, y):
        v1.train.Saver().save(session, str(tmp_path / "m/model.ckpt"), write_meta_graph=False)
        tf.io.write_graph(session.graph_def, str(tmp_path / "m"), "net.pb", as_text=False)

    graph = unfrozen(tmp_path / "m", save) / "net.pb"
    with pytest.raises(tf.errors.FailedPreconditionError):
        run_frozen(graph, {"x:0": [2]}, "y:0")
    undecided = zoodoctor.check(graph, fix=tmp_path / "fixed")
    assert (undecided.written, "--outputs" in undecided.notices[0]) == ((), True)
    frozen = written(zoodoctor.check(graph, fix=tmp_path / "fixed", outputs="y,z"), "frozen-graph")
    assert run_frozen(frozen, {"x:0": [2]}, ["y:0", "z:0"]) == [6, 3]
    assert alarms(zoodoctor.check(frozen)) == []


@pytest.mark.slow
def test_a_first_generation_saved_model_is_frozen(tmp_path):
    def save(session, x, y):
        v1.saved_model.simple_save(session, str(tmp_path / "m/saved_model"), {"x": x}, {"y": y})

    report = zoodoctor.check(unfrozen(tmp_path / "m", save), fix=tmp_path / "fixed")
    assert run_frozen(written(report, "frozen-graph"), {"x:0": [2]}, "y:0") == [6]


@pytest.mark.slow
def test_a_second_generation_saved_model_is_frozen(tmp_path):
    module = tf.Module()
    module.w = tf.Variable(3.0)
    tf.saved_model.save(
        module, str(tmp_path / "m"), tf.function(lambda x: x * module.w, input_signature=[tf.TensorSpec((1,))])
    )
    report = zoodoctor.check(tmp_path / "m", fix=tmp_path / "fixed")
    assert run_frozen(written(report, "frozen-graph"), {"x:0": [2]}, "output_0:0") == [6]


def test_a_graph_that_would_write_a_file_is_not_given_to_tensorflow(tmp_path):
    def save(session, x, y):
        with tf.control_dependencies([tf.io.write_file(str(tmp_path / "planted"), "text")]):
            v1.saved_model.simple_save(session, str(tmp_path / "m/saved_model"), {"x": x}, {"y": tf.identity(y)})

    report = zoodoctor.check(unfrozen(tmp_path / "m", save), fix=tmp_path / "fixed")
    assert (report.written, "WriteFile" in report.notices[0]) == ((), True)


def test_the_repaired_state_file_leads_tensorflow_to_the_newest_step(project, tmp_path):
    newest = tf.train.latest_checkpoint(project / "training")
    edit(project / "training/checkpoint", "model.ckpt-", "model.ckpt-9")
    assert tf.train.latest_checkpoint(project / "training") is None
    shutil.copy(written(zoodoctor.check(project, fix=tmp_path / "fixed"), "checkpoint-state"), project / "training")
    assert tf.train.latest_checkpoint(project / "training") == newest
