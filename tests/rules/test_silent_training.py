"""Training that fails without an error: each fault in a healthy project, beside its innocent twin."""

import math
import shutil
import subprocess
import sys

import pytest
from config_rejections import INNOCENT, REJECTED, apply

import zoodoctor
from helpers import FIXTURES, SHARED, alarms, cli, edit, needs_shared, write_records
from zoodoctor.reports.html import render_html

VOC = (
    "<annotation><filename>a.png</filename><size><width>64</width><height>64</height></size><object><name>{}</name>"
    "<bndbox><xmin>{}</xmin><ymin>5</ymin><xmax>40</xmax><ymax>50</ymax></bndbox></object></annotation>"
)


@pytest.fixture
def tf():
    return pytest.importorskip("tensorflow")


def first_class(project):
    return (project / "data/label_map.pbtxt").read_text().replace("'", '"').split('"')[1]


def change_all(tf, path, change):
    examples = [tf.train.Example.FromString(record.numpy()) for record in tf.data.TFRecordDataset(str(path))]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for example in examples:
            change(example.features.feature)
            writer.write(example.SerializeToString())


def without_boxes(features):
    for key in [key for key in features if key.startswith("image/object")]:
        del features[key]


def test_no_boxes_at_all_but_not_one_empty_picture(tf, project):
    write_records(project / "data/train.record", without_boxes)
    assert alarms(zoodoctor.check(project)) == []
    change_all(tf, project / "data/train.record", without_boxes)
    assert "no boxes at all" in zoodoctor.check(project).alarms[0].title


def test_boxes_under_a_pixel(tf, project):
    def divided_twice(features):
        for key in ("xmin", "xmax"):
            values = features[f"image/object/bbox/{key}"].float_list.value
            values[:] = [value / 640 for value in values]

    change_all(tf, project / "data/train.record", divided_twice)
    assert alarms(zoodoctor.check(project)) == ["training-data-insufficient"]


def test_odd_ids_beside_class_text_are_normal_and_one_class_for_all_is_not(tf, project):
    def zeroed(features):
        values = features["image/object/class/label"].int64_list.value
        values[:] = [0] * len(values)

    def one_class(features):
        values = features["image/object/class/text"].bytes_list.value
        values[:] = [first_class(project).encode()] * len(values)

    change_all(tf, project / "data/train.record", zeroed)
    assert alarms(zoodoctor.check(project)) == []
    change_all(tf, project / "data/train.record", one_class)
    (finding,) = zoodoctor.check(project).alarms
    assert (finding.rule, first_class(project) in finding.title) == ("training-data-insufficient", False)


def save(tf, folder, name, step, weight):
    model = tf.train.Checkpoint(kernel=tf.Variable([[weight]]))
    counter = {} if step is None else {"step": tf.Variable(step, dtype=tf.int64)}
    tf.train.Checkpoint(model=model, **counter).write(str(folder / name))


def untrained(folder):
    return [finding for finding in zoodoctor.check(folder).alarms if finding.rule == "checkpoint-untrained"]


def test_step_zero_alone_and_step_zero_exported(tf, tmp_path):
    save(tf, tmp_path / "run", "ckpt-1", 0, 1.0)
    assert "--checkpoint_every_n" in untrained(tmp_path)[0].fix.summary
    save(tf, tmp_path / "run", "ckpt-2", 1000, 2.0)
    save(tf, tmp_path / "export/checkpoint", "ckpt-0", None, 2.0)
    assert untrained(tmp_path) == []
    save(tf, tmp_path / "export/checkpoint", "ckpt-0", None, 1.0)
    assert "ckpt-2" in untrained(tmp_path)[0].fix.summary


@needs_shared
def test_the_real_tutorial_that_never_trained_gets_its_warning():
    assert len(untrained(SHARED / "cases/ssd_tutorial_untrained_tf2.8.tar.xz")) == 1


@pytest.mark.parametrize(("steps", "expected"), [(50, True), (51, False)])
def test_a_folder_that_is_past_num_steps(steps, expected, tf, project, tmp_path):
    save(tf, tmp_path / "run", "ckpt-2", 50, 1.0)
    edit(project / "pipeline.config", "train_input_reader", f"train_config {{ num_steps: {steps} }} train_input_reader")
    assert ("training-skipped" in alarms(zoodoctor.check(project, train_dir=tmp_path / "run"))) == expected


@pytest.mark.parametrize(
    ("loss", "said"),
    [(lambda n: 9 / n, None), (lambda n: 5 + n % 2 / 10, "never fell"), (lambda n: 9 if n < 7 else math.nan, "NaN")],
)
def test_the_loss_in_the_event_files(loss, said, tf, project):
    (project / "events").mkdir()
    with tf.io.TFRecordWriter(str(project / "events/events.out.tfevents.1")) as writer:
        writer.write(tf.compat.v1.Event(file_version="brain.Event:2").SerializeToString())
        for number in range(1, 21):
            event = tf.compat.v1.Event(step=number * 100)
            event.summary.value.add(tag="Loss/total_loss", tensor=tf.make_tensor_proto(float(loss(number))))
            writer.write(event.SerializeToString())
    report = zoodoctor.check(project)
    assert [said in finding.title for finding in report.alarms] == [True] * bool(said)
    assert all(title in render_html(report) for title in ("Training loss", "Boxes per class", "<polyline"))


@pytest.mark.parametrize(("total", "expected"), [(100, ["learning-rate-schedule-invalid"]), (900, [])])
def test_a_learning_rate_that_ends_early(total, expected, project):
    cosine = f"cosine_decay_learning_rate {{ total_steps: {total} warmup_steps: 10 }}"
    edit(project / "pipeline.config", "constant_learning_rate {\n          learning_rate: 0.002\n        }", cosine)
    edit(project / "pipeline.config", "num_steps: 400", "num_steps: 1000")
    assert alarms(zoodoctor.check(project)) == expected


@pytest.mark.parametrize("name", REJECTED | INNOCENT)
def test_what_the_builders_reject(name, project):
    apply(name, project / "pipeline.config")
    found = alarms(zoodoctor.check(project / "pipeline.config", select="pipeline-config-invalid,image-size-unsuitable"))
    assert bool(found) == (name in REJECTED)


@pytest.mark.slow
def test_annotations_are_named_and_become_records(tf, project):
    from PIL import Image

    (folder := project / "images/train").mkdir(parents=True)
    Image.new("RGB", (64, 64)).save(folder / "a.png")
    for text, rule in (
        (VOC.format("cog", 5), "annotation-label-unmapped"),
        (VOC.format(first_class(project), 45), "box-coordinates-invalid"),
    ):
        (folder / "a.xml").write_text(text)
        (finding,) = zoodoctor.check(project).alarms
        assert (finding.rule, finding.evidence[0].file) == (rule, str(folder / "a.xml"))
    (folder / "a.xml").write_text(VOC.format(first_class(project), 5))
    assert alarms(zoodoctor.check(project)) == []
    (project / "data/train.record").unlink()
    command = zoodoctor.check(project).alarms[0].fix.command
    subprocess.run([sys.executable, *command.split()[1:]], check=True, capture_output=True)
    assert dict(zoodoctor.check(project).summary)["Boxes"].startswith(f"1 {first_class(project)}")


@pytest.mark.parametrize("name", ["boxes.csv", "boxes.json", "boxes.xml"])
def test_a_healthy_annotation_file_alone(name):
    report = zoodoctor.check(FIXTURES / "small" / name)
    assert (report.findings, dict(report.summary)["Boxes"][:6]) == ((), "1 disc")


@pytest.mark.parametrize("above", ["sep=,\n", "My boxes\n\n"])
def test_a_line_above_a_tables_header_is_named(above, tmp_path):
    (tmp_path / "boxes.csv").write_text(above + (FIXTURES / "small/boxes.csv").read_text())
    assert "not the header" in zoodoctor.check(tmp_path / "boxes.csv").alarms[0].evidence[0].text


def test_two_names_may_share_an_id(project):
    with (project / "data/label_map.pbtxt").open("a") as labels:
        labels.write('item { id: 1 name: "another spelling" }')
    assert alarms(zoodoctor.check(project)) == []


def test_the_next_command_follows_the_stage(project):
    shutil.rmtree(project / "exported")
    assert "export_inference_graph" in cli("check", ".", "--format", "json", cwd=project).json["next_command"]
    shutil.rmtree(project / "training")
    assert "To train, run:\npython3 -m object_detection.model_main " in cli("check", ".", cwd=project).out


def test_a_log_hides_no_finding_of_the_files(project, log_of):
    edit(project / "pipeline.config", "num_classes: 3", "num_classes: 2")
    log = log_of(
        "Traceback (most recent call last):\nOSError: Checkpoint is expected to be an object-based checkpoint."
    )
    assert set(alarms(zoodoctor.check(project))) < set(alarms(zoodoctor.log(log, model=project)))
