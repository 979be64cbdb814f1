"""Failures that were raised for real. Every set is a regression test."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_each_confidence_is_right_as_often_as_it_promises():
    for name in ("tensorflow", "openvino"):
        pytest.importorskip(name)
    command = [sys.executable, Path(__file__).with_name("plant.py"), "STUDIED", "HELD_OUT", "WIDER"]
    printed = subprocess.run(command, capture_output=True, errors="replace", check=True).stdout
    rows = [
        (grade, int(right), int(total))
        for grade, right, total in re.findall(r"score \w+ (\S+) (\d+) of (\d+)", printed)
    ]
    least = {"certain": 0.98, "likely": 0.85}
    assert sum(total for *_, total in rows) > 350
    assert [row for row in rows if row[1] < least.get(row[0], 0) * row[2] or (row[0] == "all-clear" and row[2])] == []
