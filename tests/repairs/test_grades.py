"""A repair that rests on a guess is not written."""

import pytest
from project_faults import CONFIG, LABELS

import zoodoctor
from helpers import alarms, edit

GUESSES = {
    "a code page": lambda p: (p / LABELS).write_bytes(
        (p / LABELS).read_bytes().replace(b"name: ", "display_name: 'кот' name: ".encode("cp1251"), 1)
    ),
    "a dot between thousands": lambda p: edit(p / CONFIG, "num_steps: 400", "num_steps: 200.000"),
    "a file of another name": lambda p: edit(p / CONFIG, "data/train.record", "data/trainset.record"),
}


@pytest.mark.parametrize("guess", GUESSES)
def test_a_guess_is_not_written(guess, project, tmp_path):
    GUESSES[guess](project)
    report = zoodoctor.check(project, fix=tmp_path / "fixed")
    assert report.to_dict()["findings"][0]["fix"]["applicability"] != "safe"
    shown_for_review = [change.path for change in report.changes if not change.is_safe]
    assert shown_for_review == [None] * (guess == "a file of another name")
    assert not {"pipeline-config", "label-map"} & {item.kind for item in report.written}


def test_a_background_item_at_id_0_shifts_no_class(tmp_path):
    (tmp_path / "label_map.pbtxt").write_text("item { id: 0 name: '__background__' }\nitem { id: 1 name: 'cat' }\n")
    report = zoodoctor.check(tmp_path / "label_map.pbtxt")
    assert (alarms(report), report.changes) == (["label-map-invalid"], ())
