"""What was released keeps working. Each folder of fixtures/released is a release's own record; see surface.py."""

import json
import shutil

import jsonschema
import pytest

import zoodoctor
from helpers import FIXTURES, RETRAINED, ROOT, written
from surface import surface

RELEASES = sorted((FIXTURES / "released").iterdir())
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@pytest.mark.slow
def test_nothing_that_was_offered_is_gone(release):
    then, now = json.loads((release / "surface.json").read_text()), surface()
    assert all(then.values())
    assert {name: sorted(set(facts) - set(now[name])) for name, facts in then.items()} == {name: [] for name in then}


def test_a_saved_report_fits_todays_schema_and_keeps_its_signature(release):
    saved = json.loads((release / "report.json").read_text())
    jsonschema.validate(saved, json.loads((ROOT / "docs/report.schema.json").read_text()))
    assert zoodoctor.log(RETRAINED / "mo.txt", model=RETRAINED).signature == saved["signature"]


def test_its_fix_folder_is_still_known_as_ours(release, tmp_path):
    project = shutil.copytree(RETRAINED, tmp_path / "project")
    folder = shutil.copytree(release / "fix-folder", project / "fixed")
    before = (folder / "custom_operations.json").read_text()
    report = zoodoctor.check(project, openvino="2024.6", fix=folder)
    assert report.alarms == []
    assert written(report, "replacement-config") == folder / "custom_operations.json"
    assert (folder / "custom_operations.json").read_text() != before


def test_a_file_that_the_user_edited_in_its_fix_folder_is_kept(release, tmp_path):
    folder = shutil.copytree(release / "fix-folder", tmp_path / "fixed")
    (folder / "custom_operations.json").write_text("[]")
    report = zoodoctor.check(RETRAINED, fix=folder)
    assert written(report, "replacement-config") == folder / "custom_operations-2.json"
    assert (folder / "custom_operations.json").read_text() == "[]"
