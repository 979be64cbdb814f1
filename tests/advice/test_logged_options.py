"""What a command for the user's files takes over from the run in their log."""

import pytest

import zoodoctor
from helpers import RETRAINED

INHERITED = "Not specified, inherited from the model"


@pytest.mark.parametrize("field", ["command", "ovc_command"])
def test_the_logs_folder_and_cuts_are_left_behind_and_its_channel_order_is_kept(field, log_of):
    log = (RETRAINED / "mo.txt").read_text().replace("/home/dev/work/.", "/elsewhere/ir")
    log = log.replace(f"Input layers: \t{INHERITED}", "Input layers: \tPreprocessor/sub")
    log = log.replace(f"Output layers: \t{INHERITED}", "Output layers: \traw_detection_boxes")
    report = zoodoctor.log(log_of(log), model=RETRAINED)
    logged = ["/elsewhere/ir", "Preprocessor/sub", "raw_detection_boxes"]
    assert [text for text in logged if text in dict(report.failed_run)["Command"]] == logged
    command = str(getattr(report, field))
    assert [text for text in logged if text in command] == []
    assert "reverse_" in command
