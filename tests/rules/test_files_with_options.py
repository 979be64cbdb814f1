"""Faults that show in files only beside an option, a release or a log."""

import json
import re
import shutil

import pytest
from project_faults import CONFIG, fine_tuning

import zoodoctor
from helpers import LOGS, PROJECT, RETRAINED, alarms, edit

SSD_13, FASTER = "ssd_mobilenet_v2_tf1.13", "faster_rcnn_inception_v2_tf1.14"


@pytest.mark.parametrize("spelling", ["exported", "exported/", "./data/../exported", "link", "{project}/exported"])
def test_the_train_dir_is_compared_as_a_place(spelling, project, monkeypatch):
    fine_tuning()(project)
    (project / "link").symlink_to("exported")
    monkeypatch.chdir(project)
    assert alarms(zoodoctor.check(".", train_dir=spelling.format(project=project))) == ["train-dir-collision"]


@pytest.mark.parametrize("folder", ["fresh", "training", "exported_2", "exported/run"])
def test_another_train_dir_is_fine(folder, project):
    fine_tuning()(project)
    assert alarms(zoodoctor.check(project, train_dir=project / folder)) == []


def test_another_machines_train_dir_is_compared_as_text(project):
    fine_tuning("C:/Work/Zoo/model.ckpt")(project)
    assert alarms(zoodoctor.check(project, train_dir="c:\\work\\zoo\\")) == ["train-dir-collision"]
    assert alarms(zoodoctor.check(project, train_dir="c:\\work\\run")) == []


def test_a_trainers_events_among_downloaded_files(copy_of):
    download = copy_of(SSD_13)
    (download / "graph.pbtxt").write_text(
        'node {\n  name: "image_tensor"\n  op: "Placeholder"\n}\nnode { name: "p" op: "PriorBox" }'
    )
    assert alarms(zoodoctor.check(download)) == []
    (download / "events.out.tfevents.1570000000.box").write_bytes(b"")
    assert alarms(zoodoctor.check(download)) == ["train-dir-collision"]


def test_the_notes_of_an_export_count_what_is_there(model):
    notes = {finding.rule: finding.title for finding in zoodoctor.check(model(SSD_13)).findings}
    assert "325 variables" in notes["empty-variable-collections"]
    assert "[serve]" in notes["serve-only-tags"]
    assert "ssd_v2_support.json is the right one" in notes["replacement-config-missing"]


def test_a_note_becomes_an_error_once_a_log_runs_into_it(model, log_of):
    report = zoodoctor.log(log_of("ValueError: No variables to optimize.\n"), model=model(SSD_13))
    assert alarms(report) == ["empty-variable-collections"]
    assert "325 variables" in report.findings[0].detail


def test_a_training_graph_is_not_frozen(model):
    report = zoodoctor.check(model(PROJECT) / "training/graph.pbtxt")
    assert (alarms(report), report.command) == (["graph-not-frozen"], None)
    evidence = report.findings[0].evidence[0]
    lines = (model(PROJECT) / "training/graph.pbtxt").read_text().splitlines()
    assert evidence.text.split()[0] in lines[evidence.line]


def test_a_checkpoint_with_nothing_to_convert(copy_of):
    export = copy_of(SSD_13)
    (export / "frozen_inference_graph.pb").unlink()
    shutil.rmtree(export / "saved_model")
    assert alarms(zoodoctor.check(export)) == ["graph-not-frozen"]


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("ssd_mobilenet_v2_string_input_tf1.14", "input-pipeline-in-graph"),
        ("ssd_mobilenet_v2_tflite_graph_tf1.14", "tflite-only-graph"),
    ],
)
def test_an_export_for_another_purpose_gets_no_json(name, rule, model, tmp_path):
    report = zoodoctor.check(model(name), config="ssd_v2_support.json", fix=tmp_path)
    assert (alarms(report), report.command) == ([rule], None)
    assert "replacement-config" not in [item.kind for item in report.written]


@pytest.mark.parametrize(
    ("python", "release", "fits"),
    [
        ("3.9", "2021.2", False),
        ("3.8", "2019R2", False),
        ("2.7", "2019R2", False),
        ("3.7", "2019R2", True),
        ("3.11", "2024.6", True),
    ],
)
def test_the_python_is_held_against_the_release(python, release, fits, model):
    assert alarms(zoodoctor.check(model(SSD_13), python=python, openvino=release)) == ["python-version-mismatch"] * (
        not fits
    )


def test_a_lambda_layer_is_bound_to_its_python(model):
    assert alarms(zoodoctor.check(model("keras_lambda_py3.7"), python="3.11")) == ["python-version-mismatch"]
    assert alarms(zoodoctor.check(model("keras_lambda_py3.7"), python="3.7")) == []


@pytest.mark.parametrize(
    ("name", "release", "first"),
    [
        ("ssd_mobilenet_v2_tf2.8", "2021.2", "2021.4"),
        ("ssd_mobilenet_v2_tf1.15", "2020.4", "2021.2"),
        ("faster_rcnn_inception_v2_tf1.15", "2019R3", "2020.1"),
    ],
)
def test_the_first_release_that_can_is_named(name, release, first, model):
    report = zoodoctor.check(model(name), openvino=release, config="ssd_v2_support.json")
    assert alarms(report) == ["converter-too-old"]
    assert report.findings[0].title.endswith(first)
    assert alarms(zoodoctor.check(model(name), openvino=first)) == []


def test_a_json_whose_names_all_exist_can_have_the_wrong_roles(model):
    report = zoodoctor.check(model(SSD_13), config="ssd_support.json")
    assert alarms(report) == ["unmatched-replacement-nodes"]
    assert "Postprocessor/Slice" in report.findings[0].title
    assert "already been through Sigmoid" in report.findings[0].evidence[0].text


def test_the_shipped_rfcn_json_is_known_to_detect_wrongly_from_2022(model):
    def with_release(release):
        return alarms(
            zoodoctor.check(model("rfcn_resnet50_tf1.14"), config="rfcn_support_api_v1.14.json", openvino=release)
        )

    assert (with_release("2021.4"), with_release("2024.6")) == ([], ["conversion-disagrees"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"Postprocessor/Cast_1"', '"Postprocessor/Cast_1",'),
        ('"match_kind": "points"', '"match_kind": "dots"'),
        ("SSDPostprocessorReplacement", "SSDPostProcessorReplacement"),
        ('"include_inputs_to_sub_graph": true', '"include_inputs_to_sub_graph": false'),
        ('"sub$"', '"sub($"'),
        ("[", "\ufeff["),
    ],
)
def test_a_broken_json_is_named_at_its_line_and_replaced(old, new, tmp_path):
    json_path = tmp_path / "mine.json"
    json_path.write_text(zoodoctor.check(RETRAINED).changes[0].content)
    assert alarms(zoodoctor.check(RETRAINED, config=json_path)) == []
    line = edit(json_path, old, new)
    report = zoodoctor.check(RETRAINED, config=json_path)
    assert alarms(report) == ["replacement-config-invalid"]
    assert report.findings[0].evidence[0].line == line
    json_path.write_text(report.changes[0].content)
    assert alarms(zoodoctor.check(RETRAINED, config=json_path)) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [("// mine\n[]", "comment"), ("```json\n[]\n```", "fence"), ("[{“id”: 1}]", "typographic"), ("\n", "empty")],
)
def test_a_pasted_jsons_slip_is_called_by_its_name(text, words, log_of):
    assert words in zoodoctor.check(RETRAINED, config=log_of(text, "mine.json")).findings[0].title


def test_a_json_without_its_postprocessor_is_incomplete(tmp_path):
    (tmp_path / "mine.json").write_text(json.dumps(json.loads(zoodoctor.check(RETRAINED).changes[0].content)[:1]))
    assert alarms(zoodoctor.check(RETRAINED, config=tmp_path / "mine.json")) == ["replacement-config-invalid"]


def test_without_a_pipeline_config_only_ovc_converts(tmp_path):
    shutil.copy(RETRAINED / "frozen_inference_graph.pb", tmp_path)
    report = zoodoctor.check(tmp_path, config="ssd_support_api_v1.15.json")
    assert (alarms(report), report.command.split()[0]) == (["pipeline-config-missing"], "ovc")
    assert (
        alarms(zoodoctor.check(tmp_path, config="ssd_support_api_v1.15.json", pipeline_config=RETRAINED / CONFIG)) == []
    )


def test_another_models_pipeline_config(model):
    assert alarms(zoodoctor.check(RETRAINED, pipeline_config=model(FASTER) / CONFIG)) == ["pipeline-config-mismatch"]


def keeping_aspect(folder):
    shutil.copy(RETRAINED / "frozen_inference_graph.pb", folder)
    resizer = "keep_aspect_ratio_resizer { min_dimension: 160 max_dimension: 320 }"
    (folder / CONFIG).write_text(
        re.sub(r"fixed_shape_resizer \{.*?\}", resizer, (RETRAINED / CONFIG).read_text(), flags=re.S)
    )
    return folder


def test_an_ssd_that_keeps_the_aspect_ratio_needs_its_own_anchors(tmp_path):
    report = zoodoctor.check(keeping_aspect(tmp_path), config="ssd_support_api_v1.15.json")
    assert alarms(report) == ["unmatched-replacement-nodes"]
    assert '+            "disable_prior_boxes_layers_generator": true' in report.changes[0].diff


def test_the_command_gives_the_input_shape_as_it_is_after_resizing(tmp_path, log_of):
    log = log_of("$ mo --input_model a.pb --input_shape [1,480,640,3]\n[ ERROR ]  It failed.\n")
    assert "--input_shape '[1,160,213,3]'" in zoodoctor.log(log, model=keeping_aspect(tmp_path)).command
    assert "--input_shape '[1,480,640,3]'" in zoodoctor.log(log, model=RETRAINED).command


def test_class_ids_from_zero_are_a_note(tmp_path):
    export = shutil.copytree(RETRAINED, tmp_path / "export")
    edit(export / CONFIG, "num_classes: 3", "num_classes: 4 add_background_class: false")
    report = zoodoctor.check(export)
    assert (alarms(report), report.findings[0].rule) == ([], "conversion-disagrees")


@pytest.mark.parametrize(("ratio", "expected"), [("1.0", []), ("2.0", ["conversion-disagrees"])])
def test_anchors_that_the_converter_would_make_otherwise(ratio, expected, tmp_path):
    export = shutil.copytree(RETRAINED, tmp_path / "export")
    edit(
        export / CONFIG, "num_layers:", f"base_anchor_height: 0.5 interpolated_scale_aspect_ratio: {ratio} num_layers:"
    )
    assert alarms(zoodoctor.check(export, config="ssd_support_api_v1.15.json")) == expected


def test_another_proposal_count(model, tmp_path):
    config = shutil.copy(model(FASTER) / CONFIG, tmp_path)
    edit(tmp_path / CONFIG, "first_stage_max_proposals: ", "first_stage_max_proposals: 1")
    assert alarms(zoodoctor.check(model(FASTER), pipeline_config=config)) == ["pipeline-config-mismatch"]


def test_a_log_of_another_model_is_pointed_out_and_judged_apart(model):
    report = zoodoctor.log(LOGS / "mo2019r2-retrained-ssd-debug.txt.gz", model=model(SSD_13))
    assert alarms(report) == ["unmatched-replacement-nodes", "log-model-mismatch"]
    assert "log-model-mismatch" not in alarms(zoodoctor.log(RETRAINED / "mo.txt", model=RETRAINED))


def test_the_files_overrule_a_log_that_cannot_tell(project, log_of):
    log = log_of("google.protobuf.message.DecodeError: Error parsing message\n")
    assert alarms(zoodoctor.log(log)) == ["not-a-model-file"]
    graph = project / "exported/frozen_inference_graph.pb"
    graph.write_bytes(graph.read_bytes()[:500_000])
    assert alarms(zoodoctor.log(log, model=project)) == ["model-file-corrupt"]


def test_the_files_show_what_a_successful_log_hides(model, log_of):
    log = (LOGS / "mo2019r2-success.txt").read_text()
    assert alarms(zoodoctor.log(log_of(log), model=model(SSD_13))) == []
    wrong = log_of(log.replace("ssd_v2_support", "ssd_support"))
    assert alarms(zoodoctor.log(wrong, model=model(SSD_13))) == ["unmatched-replacement-nodes"]


@pytest.mark.parametrize(
    ("flags", "message", "rule", "words"),
    [
        ("--output detection_box", "[ ERROR ]  No node with name detection_box.", "node-name-wrong", "detection_boxes"),
        (
            "--input_shape [1,3,160,160]",
            "[ ERROR ]  index 3 is out of bounds for axis 0 with size 3 in Conv2D",
            "input-shape-wrong",
            "[?,?,?,3]",
        ),
        ("--scale 255", "[ SUCCESS ] Generated IR version 11 model.", "preprocessing-mismatch", "--scale"),
    ],
)
def test_the_logged_command_is_held_against_the_graph(flags, message, rule, words, log_of):
    report = zoodoctor.log(log_of(f"$ mo --input_model a.pb {flags}\n{message}\n"), model=RETRAINED)
    assert alarms(report) == [rule]
    assert words in report.findings[0].title + report.findings[0].fix.summary


def environment(folder, *packages):
    for package in packages:
        (folder / f"lib/python3.7/site-packages/{package}.dist-info").mkdir(parents=True)
    return folder


@pytest.mark.parametrize(
    ("packages", "expected"),
    [
        (["tensorflow-1.15.5", "numpy-1.18.5", "protobuf-3.20.3"], []),
        (["tensorflow_gpu-1.15.5", "protobuf-4.21.0"], ["dependency-version-mismatch"]),
        (["tensorflow-2.16.1", "object_detection-0.1"], ["dependency-version-mismatch"]),
        (["openvino_dev-2022.3.0", "openvino-2023.1.0", "tensorflow-2.9.1"], ["dependency-version-mismatch"]),
        (["openvino_dev-2024.6.0", "openvino-2024.6.0", "tensorflow-2.11.0"], ["python-version-mismatch"]),
    ],
)
def test_an_environment_is_judged_from_its_metadata(packages, expected, tmp_path):
    assert alarms(zoodoctor.check(RETRAINED, environment=environment(tmp_path, *packages))) == expected


def ir(tmp_path, version, *layers):
    rows = "".join(f'<layer id="0" name="{name}" type="{kind}" version="{opset}"/>\n' for name, kind, opset in layers)
    (tmp_path / "net.xml").write_text(
        f'<?xml version="1.0"?>\n<net name="n" version="{version}">\n<layers>\n{rows}</layers></net>'
    )
    return tmp_path / "net.xml"


@pytest.mark.parametrize(
    ("version", "opset", "release", "expected"),
    [
        (10, "opset1", "2019R3", ["ir-too-new-for-runtime"]),
        (11, "opset1", "2021.4", ["ir-too-new-for-runtime"]),
        (10, "opset7", "2021.2", ["ir-too-new-for-runtime"]),
        (7, "", "2021.1", ["ir-too-old-for-runtime"]),
        (7, "", "2020.1", []),
        (10, "opset4", "2024.6", []),
        (5, "", None, []),
    ],
)
def test_an_ir_is_held_against_the_runtime(version, opset, release, expected, tmp_path):
    assert alarms(zoodoctor.check(ir(tmp_path, version, ("x", "Parameter", opset)), openvino=release)) == expected


def test_an_irs_surprises_are_notes(tmp_path):
    report = zoodoctor.check(ir(tmp_path, 10, ("image_info", "Parameter", "opset1"), ("l", "Loop", "opset5")))
    assert {f.rule: f.evidence[0].line for f in report.findings} == {
        "image-info-input-not-fed": 4,
        "device-unsupported-layer": 5,
    }
