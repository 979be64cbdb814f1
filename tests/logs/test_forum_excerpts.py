"""Short logs as forums have them, model-written and model-labelled. Each is headed by the rules that would be right."""

import re
from pathlib import Path

import zoodoctor

TEXT = Path(__file__).with_name("forum_excerpts.txt").read_text(encoding="utf-8")


def test_each_failure_is_seen_and_no_certain_cause_is_wrong(log_of):
    excerpts = re.findall(r"(?ms)^=== (\S+)\n(.*?)(?=^=== |\Z)", TEXT)
    causes = [(zoodoctor.log(log_of(log)).alarms[0], labels.split("|")) for labels, log in excerpts]
    wrong = [(cause.rule, cause.confidence.value) for cause, labels in causes if cause.rule not in labels]
    assert len(causes) > 200
    assert wrong == [("output-dir-not-writable", "likely")]
