"""The JSON and the pipeline.config, against the graph."""

import json
import re
import shutil

import pytest
from project_faults import CONFIG

import zoodoctor
from helpers import RETRAINED, alarms, edit

SSD_13 = "ssd_mobilenet_v2_tf1.13"
FASTER = "faster_rcnn_inception_v2_tf1.14"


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
