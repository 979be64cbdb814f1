"""Faults to put into a healthy copy of the trained project.

Each function plants one, and returns the file and the line (or None) that the finding must point at.
"""

import shutil
from dataclasses import dataclass

from helpers import edit, write_records

CONFIG, LABELS, RECORDS = "pipeline.config", "data/label_map.pbtxt", "data/train.record"
FROZEN, EXPORTED_CONFIG = "exported/frozen_inference_graph.pb", "exported/pipeline.config"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 2030661\n"
CONSTANT_RATE = "constant_learning_rate {\n          learning_rate: 0.002\n        }"


@dataclass
class Fault:
    rule: str
    plant: object
    is_mended: bool = False
    """--fix repairs it."""


def replacing(file, old, new, lines_later=0):
    return lambda project: (file, edit(project / file, old, new) + lines_later)


def overwriting(file, change, line=None):
    def plant(project):
        (project / file).write_bytes(change((project / file).read_bytes()))
        return file, line

    return plant


def deleting(file):
    def plant(project):
        (project / file).unlink()
        return file, None

    return plant


def in_an_example(change):
    def plant(project):
        write_records(project / RECORDS, change)
        return RECORDS, None

    return plant


def fine_tuning(checkpoint="exported/model.ckpt", kind="detection", then=None, lines_later=0):
    def plant(project):
        lines = f'fine_tune_checkpoint: "{checkpoint}"\n  fine_tune_checkpoint_type: "{kind}"\n  num_steps'
        line = edit(project / CONFIG, "num_steps", lines)
        return then(project) if then else (CONFIG, line + lines_later)

    return plant


def setting(key, kind, *values):
    def change(features):
        getattr(features[key], kind).value[: len(values)] = values

    return change


def dropping_a_corner(features):
    features["image/object/bbox/xmax"].float_list.value.pop()


def cutting_the_picture(features):
    picture = features["image/encoded"].bytes_list.value
    picture[0] = picture[0][: len(picture[0]) // 2]


def without_line(file, marker, offset):
    def plant(project):
        lines = (project / file).read_text().splitlines(keepends=True)
        index = next(index for index, line in enumerate(lines) if marker in line) + offset
        assert lines.pop(index).strip() == "}"
        (project / file).write_text("".join(lines))
        return file, index + 1

    return plant


def predicting_masks(project):
    predictor = "second_stage_box_predictor { mask_rcnn_box_predictor { predict_instance_masks: true } }"
    text = (project / CONFIG).read_text()
    training = text[text.index("train_config") :].replace(
        "train_input_reader {", "train_input_reader {\n  load_instance_masks: true"
    )
    parts = (
        "feature_extractor { type: 'faster_rcnn_resnet50' } image_resizer { fixed_shape_resizer {} } "
        "first_stage_anchor_generator { grid_anchor_generator {} }"
    )
    (project / CONFIG).write_text(f"model {{ faster_rcnn {{ num_classes: 3 {parts} {predictor} }} }}\n{training}")
    return RECORDS, None


def training_into_the_export(project):
    for part in (project / "training").glob("model.ckpt-400.*"):
        shutil.copy(part, project / "exported")
    return "exported/model.ckpt-400.index", None


def renaming_the_saved_model(project):
    shutil.copy(project / "exported/saved_model/saved_model.pb", project / FROZEN)
    return FROZEN, None


def losing_a_shard(project):
    for number in (0, 2):
        shutil.copy(project / RECORDS, project / f"{RECORDS}-{number:05}-of-00003")
    return replacing(CONFIG, "train.record", "train.record-?????-of-00003")(project)


def as_second_generation(project):
    edit(project / CONFIG, '"ssd_mobilenet_v2"', '"ssd_mobilenet_v2_keras"')
    return CONFIG, edit(project / CONFIG, "fine_tune_checkpoint:", "fine_tune_checkpoint:")


def in_one_item(project):
    return LABELS, edit(project / LABELS, "}\nitem {\n", "", 2)


SYNTAX, LABEL_MAP = "pipeline-config-syntax", "label-map-invalid"
RESIZER = "fixed_shape_resizer {\n        height: 160\n        width: 160"
FAULTS = {
    "typographic quotes": Fault(SYNTAX, replacing(CONFIG, '"data/train.record"', "“data/train.record”"), True),
    "a typographic closing quote": Fault(SYNTAX, replacing(CONFIG, 'train.record"', "train.record”"), True),
    "a lost closing quote": Fault(SYNTAX, replacing(CONFIG, 'train.record"', "train.record"), True),
    "a lost opening quote": Fault(SYNTAX, replacing(CONFIG, '"data/train.record"', 'data/train.record"'), True),
    "a lost inner brace": Fault(SYNTAX, without_line(CONFIG, "width: 160", 2), True),
    "a lost outer brace": Fault(SYNTAX, without_line(CONFIG, "num_steps", 1), True),
    "a brace too many": Fault(SYNTAX, replacing(CONFIG, "  optimizer", "  }\n  optimizer"), True),
    "a lost opening brace": Fault(SYNTAX, replacing(CONFIG, "box_coder {", "box_coder"), True),
    "a slash comment": Fault(SYNTAX, replacing(CONFIG, "batch_size: 8", "batch_size: 8 // it's small"), True),
    "an equals sign": Fault(SYNTAX, replacing(CONFIG, "batch_size: 8", "batch_size = 8"), True),
    "a quoted number": Fault(SYNTAX, replacing(CONFIG, "batch_size: 8", 'batch_size: "8"'), True),
    "an unknown enum value": Fault(SYNTAX, replacing(CONFIG, "SIGMOID", "LOGISTIC")),
    "a byte-order mark": Fault(SYNTAX, overwriting(CONFIG, lambda data: b"\xef\xbb\xbf" + data, 1), True),
    "utf-16": Fault(SYNTAX, overwriting(CONFIG, lambda data: data.decode().encode("utf-16"), 1), True),
    "a code page": Fault(SYNTAX, overwriting(CONFIG, lambda data: "# modèle\n".encode("cp1252") + data, 1), True),
    "windows backslashes": Fault("windows-path-escapes", replacing(CONFIG, "data/train", "data\\train"), True),
    "a misspelt field": Fault("pipeline-config-unknown-field", replacing(CONFIG, "num_classes", "num_clases"), True),
    "a removed field": Fault(
        "pipeline-config-unknown-field",
        replacing(CONFIG, "min_depth", "batch_norm_trainable: true\n      min_depth"),
        True,
    ),
    "an invented field": Fault(
        "pipeline-config-unknown-field", replacing(CONFIG, "num_steps", "epochs: 3\n  num_steps")
    ),
    "a placeholder": Fault("placeholder-path", replacing(CONFIG, "data/train", "PATH_TO_BE_CONFIGURED/train"), True),
    "a wrong suffix": Fault("path-not-found", replacing(CONFIG, "train.record", "train.tfrecord"), True),
    "a wrong name": Fault("path-not-found", replacing(CONFIG, "train.record", "everything.record")),
    "a pattern that matches nothing": Fault(
        "path-not-found", replacing(CONFIG, "train.record", "train.record-?????-of-00010"), True
    ),
    "a lost shard": Fault("path-not-found", losing_a_shard),
    "a schedule from step 0": Fault(
        "learning-rate-schedule-invalid",
        replacing(CONFIG, CONSTANT_RATE, "manual_step_learning_rate { schedule { step: 0 learning_rate: 0.1 } }"),
        True,
    ),
    "a warm-up past the end": Fault(
        "learning-rate-schedule-invalid",
        replacing(CONFIG, CONSTANT_RATE, "cosine_decay_learning_rate { total_steps: 400 warmup_steps: 2000 }"),
    ),
    "a batch of unequal pictures": Fault(
        "batch-needs-fixed-size", replacing(CONFIG, RESIZER, "keep_aspect_ratio_resizer {\n min_dimension: 160\n")
    ),
    "too few classes": Fault("num-classes-mismatch", replacing(CONFIG, "num_classes: 3", "num_classes: 2"), True),
    "too many classes": Fault("num-classes-mismatch", replacing(CONFIG, "num_classes: 3", "num_classes: 90"), True),
    "another count at export": Fault(
        "pipeline-config-mismatch", replacing(EXPORTED_CONFIG, "num_classes: 3", "num_classes: 90"), True
    ),
    "a shard as the prefix": Fault(
        "checkpoint-prefix-wrong", fine_tuning("exported/model.ckpt.data-00000-of-00001"), True
    ),
    "a folder as the prefix": Fault("checkpoint-prefix-wrong", fine_tuning("exported"), True),
    "an absent step": Fault("checkpoint-prefix-wrong", fine_tuning("training/model.ckpt-999")),
    "the wrong checkpoint type": Fault(
        "checkpoint-type-wrong", fine_tuning(kind="classification", lines_later=1), True
    ),
    "a checkpoint type of TensorFlow 2": Fault("checkpoint-type-wrong", fine_tuning(kind="full", lines_later=1), True),
    "another backbone": Fault(
        "checkpoint-model-mismatch", fine_tuning(then=replacing(CONFIG, "ssd_mobilenet_v2", "ssd_inception_v2"))
    ),
    "another width": Fault(
        "checkpoint-model-mismatch",
        fine_tuning(then=replacing(CONFIG, "depth_multiplier: 0.25", "depth_multiplier: 1.0")),
    ),
    "mixed generations": Fault("tf1-tf2-model-mismatch", fine_tuning(then=as_second_generation)),
    "a missing shard": Fault("checkpoint-incomplete", deleting("training/model.ckpt-400.data-00000-of-00001")),
    "a missing index": Fault("checkpoint-incomplete", deleting("training/model.ckpt-400.index")),
    "a short shard": Fault(
        "checkpoint-incomplete", overwriting("exported/model.ckpt.data-00000-of-00001", lambda data: data[:9999])
    ),
    "a shard of another save": Fault(
        "checkpoint-incomplete", overwriting("exported/model.ckpt.data-00000-of-00001", lambda data: data[::-1])
    ),
    "a short index": Fault("checkpoint-incomplete", overwriting("exported/model.ckpt.index", lambda data: data[:999])),
    "a stale state file": Fault(
        "checkpoint-state-stale", replacing("training/checkpoint", "ckpt-400", "ckpt-900"), True
    ),
    "a moved training folder": Fault(
        "checkpoint-state-stale", replacing("training/checkpoint", '"model', '"/content/old/model'), True
    ),
    "training into the export": Fault("train-dir-collision", training_into_the_export),
    "id 0": Fault(LABEL_MAP, replacing(LABELS, "id: 1", "id: 0"), True),
    "a repeated id": Fault(LABEL_MAP, replacing(LABELS, "id: 3", "id: 2"), True),
    "a repeated name": Fault(LABEL_MAP, replacing(LABELS, "triangle", "disc")),
    "a quoted id": Fault(LABEL_MAP, replacing(LABELS, "id: 2", "id: '2'"), True),
    "a name in typographic quotes": Fault(LABEL_MAP, replacing(LABELS, "'disc'", "‘disc’"), True),
    "an unclosed item": Fault(LABEL_MAP, without_line(LABELS, "disc", 1), True),
    "all classes in one item": Fault(LABEL_MAP, in_one_item, True),
    "a label map with a byte-order mark": Fault(
        LABEL_MAP, overwriting(LABELS, lambda data: b"\xef\xbb\xbf" + data, 1), True
    ),
    "a label map as JSON": Fault(LABEL_MAP, overwriting(LABELS, lambda _: b'{"square": 1}\n', 1)),
    "an empty label map": Fault(LABEL_MAP, overwriting(LABELS, lambda _: b"", 1)),
    "a class in another case": Fault("annotation-label-unmapped", replacing(LABELS, "disc", "Disc")),
    "a class only in the records": Fault(
        "annotation-label-unmapped", in_an_example(setting("image/object/class/text", "bytes_list", b"star"))
    ),
    "empty records": Fault("tfrecord-empty-or-corrupt", overwriting(RECORDS, lambda _: b"")),
    "truncated records": Fault("tfrecord-empty-or-corrupt", overwriting(RECORDS, lambda data: data[:-100])),
    "a table as records": Fault(
        "tfrecord-empty-or-corrupt", overwriting(RECORDS, lambda _: b"filename,width\na.jpg,160\n")
    ),
    "a box in pixels": Fault(
        "box-coordinates-invalid", in_an_example(setting("image/object/bbox/xmax", "float_list", 120.0))
    ),
    "a box inside out": Fault(
        "box-coordinates-invalid", in_an_example(setting("image/object/bbox/xmin", "float_list", 0.9999))
    ),
    "text as a picture": Fault(
        "tfrecord-example-malformed", in_an_example(setting("image/encoded", "bytes_list", b"images/a.jpg"))
    ),
    "half a picture": Fault("tfrecord-example-malformed", in_an_example(cutting_the_picture)),
    "lists of unequal length": Fault("tfrecord-example-malformed", in_an_example(dropping_a_corner)),
    "absent masks": Fault("tfrecord-example-malformed", predicting_masks),
    "a truncated graph": Fault("model-file-corrupt", overwriting(FROZEN, lambda data: data[:1_000_000])),
    "an empty graph": Fault("model-file-corrupt", overwriting(FROZEN, lambda _: b"")),
    "a truncated meta graph": Fault(
        "model-file-corrupt", overwriting("exported/model.ckpt.meta", lambda data: data[:99_999])
    ),
    "an LFS pointer": Fault("not-a-model-file", overwriting(FROZEN, lambda _: LFS_POINTER, 1)),
    "a web page": Fault("not-a-model-file", overwriting(FROZEN, lambda _: b"<!DOCTYPE html>\n<html></html>", 1)),
    "a renamed SavedModel": Fault("not-a-model-file", renaming_the_saved_model),
}


def with_a_fourth_class(project):
    edit(project / CONFIG, "num_classes: 3", "num_classes: 4")
    shutil.rmtree(project / "training")
    text = (project / LABELS).read_text()
    (project / LABELS).write_text(f'{text}item {{ id: 4 name: "unseen" }}\n')
    return LABELS, text.count("\n") + 1


def evaluating_on_a_copy(project):
    (evaluation,) = (path for path in project.glob("data/*.record") if path != project / RECORDS)
    shutil.copyfile(project / RECORDS, evaluation)
    return f"data/{evaluation.name}", None


FAULTS |= {
    "a class without examples": Fault("training-data-insufficient", with_a_fourth_class),
    "evaluation on the training pictures": Fault("evaluation-data-leaks", evaluating_on_a_copy),
}
