"""The matcher against what Model Optimizer 2024.6 really did, as scripts/record_verdicts.py recorded it."""

import json
from contextlib import ExitStack

import pytest

import zoodoctor
from helpers import FIXTURES, alarms, gather
from zoodoctor.base.options import Options
from zoodoctor.converters.mo.prediction import predict
from zoodoctor.converters.mo.shipped import find_shipped_json

RECORD = json.loads((FIXTURES / "mo-2024.6-verdicts.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", RECORD)
def test_each_shipped_json_is_predicted_as_the_converter_took_it(name, model):
    with ExitStack() as cleanup:
        plan = gather(Options(path=str(model(name)), openvino="2024.6"), cleanup).plan
    predicted, recorded = {}, {}
    for config, verdict in RECORD[name].items():
        result = predict(find_shipped_json(config, plan.release).entries, plan.working, plan.settings, plan.detector)
        # The record holds the converter's first three errors only, and none of a run that never ended.
        unmatched = verdict.get("unmatched", [] if verdict["converts"] else result.unmatched)
        predicted[config] = (result.converts, result.is_right, result.unmatched[:2])
        recorded[config] = (verdict["converts"], verdict.get("agreeing") == 10, unmatched[:2])
    assert predicted == recorded
    assert set(plan.fitting_shipped) == {config for config, (_, is_right, _) in recorded.items() if is_right}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ssd_mobilenet_v2_tf1.13", "faster_rcnn_inception_v2_tf1.14"])
def test_check_fails_exactly_the_pairs_that_failed(name, model):
    found = {config: bool(alarms(zoodoctor.check(model(name), config=config))) for config in RECORD[name]}
    assert found == {config: verdict.get("agreeing") != 10 for config, verdict in RECORD[name].items()}
