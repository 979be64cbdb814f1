"""Input that once took far too long or too much. The benchmark has the times; here each must simply end."""

import subprocess
import sys
import tarfile
import tracemalloc

import pytest

import zoodoctor
from helpers import RETRAINED, alarms
from zoodoctor.base import limits


def test_a_long_list_of_pairs_does_not_stall_a_log(log_of):
    pairs = "".join(f"({n},{n + 1})" for n in range(400))
    assert zoodoctor.log(log_of(f"{pairs}\n[ ERROR ]  {pairs}\n$ mo --input_shape {pairs}\n")).exit_status == 1


def test_a_large_label_map_that_starts_at_zero_is_renumbered(tmp_path):
    (labels := tmp_path / "label_map.pbtxt").write_text(
        "".join(f'item {{\n id: {n}\n name: "c{n}"\n}}\n' for n in range(5000))
    )
    assert "id: 5000" in zoodoctor.check(labels).changes[0].content


@pytest.mark.slow
def test_memory_follows_the_largest_export(tmp_path):
    peaks = []
    for count in (2, 2, 8):
        for number in range(count):
            (folder := tmp_path / f"export{number}").mkdir(exist_ok=True)
            for file in RETRAINED.iterdir():
                (folder / file.name).write_bytes(file.read_bytes())
        tracemalloc.start()
        assert alarms(zoodoctor.check(tmp_path, select="unsupported-operation,model-file-corrupt")) == []
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.6 * peaks[1]


def test_a_tar_with_too_many_members_is_refused_before_they_are_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 5000)
    opened, extract = [], tarfile.TarFile.extractfile
    monkeypatch.setattr(tarfile.TarFile, "extractfile", lambda *given: opened.append(1) or extract(*given))
    (tmp_path / "many.tar").write_bytes(tarfile.TarInfo("a").tobuf() * 6000 + bytes(1024))
    with pytest.raises(zoodoctor.Refusal, match="5,000 members"):
        zoodoctor.check(tmp_path / "many.tar")
    assert len(opened) <= 2000


def test_an_oversized_neighbour_is_no_reason_to_refuse(tmp_path):
    (graph := tmp_path / "frozen_inference_graph.pb").write_bytes(
        (RETRAINED / "frozen_inference_graph.pb").read_bytes()
    )
    (tmp_path / "pipeline.config").write_text((RETRAINED / "pipeline.config").read_text() + "#" * limits.CONFIG_BYTES)
    assert zoodoctor.check(graph).exit_status < 2


def test_a_file_that_another_run_wrote_meanwhile_is_kept(tmp_path):
    for name in ("cat", "dog"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "label_map.pbtxt").write_text(f'item {{ id: 0 name: "{name}" }}')
    fixed = tmp_path / "fixed"
    other_run = [sys.executable, "-m", "zoodoctor", "check", tmp_path / "cat/label_map.pbtxt", "--fix", fixed]
    zoodoctor.run(other_run, model=tmp_path / "dog/label_map.pbtxt", fix=fixed)
    assert "cat" in (fixed / "label_map.pbtxt").read_text()
    assert "dog" in (fixed / "label_map-2.pbtxt").read_text()


@pytest.mark.slow
def test_runs_that_share_a_folder_keep_every_file(tmp_path):
    children = []
    for number in range(4):
        (labels := tmp_path / f"{number}/label_map.pbtxt").parent.mkdir()
        labels.write_text(f'item {{ id: 0 name: "c{number}" }}')
        command = [sys.executable, "-m", "zoodoctor", "check", labels, "--fix", tmp_path / "fixed"]
        children.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    assert [child.wait() for child in children] == [1] * 4
    assert len({file.read_text() for file in (tmp_path / "fixed").glob("label_map*")}) == 4
