"""A log and its files, judged together."""

import pytest

import zoodoctor
from helpers import LOGS, RETRAINED, alarms

SSD_13 = "ssd_mobilenet_v2_tf1.13"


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
