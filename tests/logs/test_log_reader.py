import gzip
import json
import tracemalloc

import pytest

import zoodoctor
from helpers import LOGS, RETRAINED, alarms, cli

FAILURE = (RETRAINED / "mo.txt").read_text()
SUCCESS = (LOGS / "mo2019r2-success.txt").read_text()
UNMATCHED = ["unmatched-replacement-nodes"]


def where(report):
    return [(evidence.line, evidence.text) for evidence in report.findings[0].evidence]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_encoding_changes_nothing(encoding, pack, log_of):
    saved = log_of(pack(FAILURE.replace("\n", "\r\n").encode(encoding)))
    assert where(zoodoctor.log(saved)) == where(zoodoctor.log(RETRAINED / "mo.txt"))


@pytest.mark.parametrize(
    ("encoding", "folder"), [("cp1252", "Modèles"), ("cp1251", "Рабочий стол"), ("gb18030", "我的模型文件")]
)
def test_a_legacy_code_page_keeps_the_users_path(encoding, folder, log_of):
    log = f'[ ERROR ]  The "C:\\{folder}\\frozen.pb" is not existing file\r\n'
    assert folder in zoodoctor.log(log_of(log.encode(encoding))).findings[0].title


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(pack):
    result = cli("log", "-", "--format", "json", stdin=pack(FAILURE.encode()))
    assert (result.status, [finding["rule"] for finding in result.json["findings"]]) == (1, UNMATCHED)


def test_a_notebook_is_read_in_the_order_it_was_run(log_of):
    def cell(count, output):
        return {"cell_type": "code", "execution_count": count, "source": ["raise OOM"], "outputs": [output]}

    frames = [
        "\x1b[0;31mValueError\x1b[0m   Traceback (most recent call last)",
        "ValueError: First step cannot be zero.",
    ]
    error = {"output_type": "error", "ename": "ValueError", "evalue": "", "traceback": frames}
    cells = [cell(7, error), cell(3, {"output_type": "stream", "text": SUCCESS.splitlines(keepends=True)})]
    report = zoodoctor.log(log_of(json.dumps({"cells": cells}, indent=1), "a.ipynb"))
    assert alarms(report) == ["learning-rate-schedule-invalid"]


def test_the_failed_runs_machine_and_command_are_recovered():
    facts = dict(zoodoctor.log(LOGS / "mo2021.2-python-3.9-debug.txt.gz").failed_run)
    assert (facts["Operating system"], facts["OpenVINO"][:6]) == ("Linux", "2021.2")
    assert "--transformations_config" in facts["Command"]


def test_the_python_is_recovered_from_a_tracebacks_paths(log_of):
    log = 'Traceback (most recent call last):\n  File "C:\\Python37\\lib\\a.py", line 1, in b\nKeyError: 1\n'
    facts = dict(zoodoctor.log(log_of(log)).failed_run)
    assert (facts["Operating system"], facts["Python"]) == ("Windows", "3.7")


def long_log(path, megabytes):
    debug = gzip.decompress((LOGS / "mo2019r2-retrained-ssd-debug.txt.gz").read_bytes()).splitlines(keepends=True)
    chatter = b"".join(
        line for line in debug if b"DEBUG ]" in line and b"Namespace" not in line and b"match" not in line
    )
    padding = chatter * (megabytes * 500_000 // len(chatter) + 1)
    failure = FAILURE.encode()
    middle = failure.index(b"[ ERROR ]  Failed to match")
    end = failure.index(b"[ ERROR ]  Cannot infer")
    path.write_bytes(failure[:middle] + padding + failure[middle:end] + padding + failure[end:])
    return failure[:middle].count(b"\n") + padding.count(b"\n") + 1


def test_a_cause_in_the_middle_of_a_long_log_is_found_at_its_line_in_flat_memory(tmp_path):
    peaks = []
    for megabytes in (6, 40):
        line = long_log(tmp_path / "long.txt", megabytes)
        tracemalloc.start()
        report = zoodoctor.log(tmp_path / "long.txt")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert (alarms(report), where(report)[0][0]) == (UNMATCHED, line)
    (tmp_path / "long.txt").unlink()
    assert peaks[1] < 1.2 * peaks[0]
