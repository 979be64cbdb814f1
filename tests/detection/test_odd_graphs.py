"""Seeded property tests: a detector that someone rewired, or a JSON that someone garbled, never crashes a rule."""

import json
import random
import shutil

import pytest

import zoodoctor
from helpers import RETRAINED, alarms
from zoodoctor.readers.graph_files import read_meta_graphs
from zoodoctor.readers.sniff import identify

SEEDS = range(12)
GRAPH = "frozen_inference_graph.pb"
TELLING = ("Exp", "Unpack", "Pack", "Transpose", "Conv2D", "MatMul", "Sigmoid", "Softmax", "Reshape", "Tile", "Squeeze")
TELLING += (
    "CropAndResize",
    "ConcatV2",
    "BiasAdd",
    "Placeholder",
    "TensorArrayGatherV3",
    "ResizeBilinear",
    "Mul",
    "Sub",
)


def rewire(graph, seeded):
    for _ in range(seeded.choice((1, 3, 10))):
        op = seeded.choice(TELLING)
        node = seeded.choice([node for node in graph.node if node.op == op] or graph.node)
        change = seeded.randrange(4)
        if change == 0:
            node.op = seeded.choice(TELLING)
        elif change == 1:
            del node.input[seeded.randrange(2) :]
        elif change == 2:
            node.attr.clear()
        elif node.input:
            node.input[0] = seeded.choice(graph.node).name


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ssd_mobilenet_v2_fixed_shape_tf1.15", "faster_rcnn_inception_v2_tf1.14"])
def test_a_rewired_detector_gets_a_json_that_fits_or_none(name, model, tmp_path):
    healthy = read_meta_graphs(identify(model(name) / GRAPH, GRAPH))[0].graph_def
    shutil.copy(model(name) / "pipeline.config", tmp_path)
    refused = 0
    for seed in (*SEEDS, 233, 244):  # these two cut the anchors' and the crop's inputs
        graph = type(healthy).FromString(healthy.SerializeToString())
        rewire(graph, random.Random(seed))
        (tmp_path / GRAPH).write_bytes(graph.SerializeToString())
        report = zoodoctor.check(tmp_path)
        found, offered = alarms(report), [c.content for c in report.changes if c.kind == "replacement-config"]
        refused += not offered
        for content in offered:
            (tmp_path.parent / "offered.json").write_text(content)
            assert alarms(zoodoctor.check(tmp_path, config=tmp_path.parent / "offered.json")) == found, seed
    assert 0 < refused < len(SEEDS)


def garble(value, seeded):
    if isinstance(value, dict | list) and value and seeded.random() < 0.9:
        key = seeded.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if seeded.random() < 0.15:
            del value[key]
        else:
            value[key] = garble(value[key], seeded)
        return value
    return seeded.choice(
        [None, 1, -1, True, "", "x", ".*", "Postprocessor/Tile", "image_tensor", [], {}, [[]], [value]]
    )


@pytest.mark.slow
def test_a_garbled_json_is_replaced_by_one_that_fits(tmp_path):
    healthy, mine = zoodoctor.check(RETRAINED).changes[0].content, tmp_path / "mine.json"
    for seed in SEEDS:
        mine.write_text(json.dumps(garble(json.loads(healthy), random.Random(seed))))
        report = zoodoctor.check(RETRAINED, config=mine)
        alarms(report)
        mine.write_text(report.changes[0].content)
        assert alarms(zoodoctor.check(RETRAINED, config=mine)) == [], seed
