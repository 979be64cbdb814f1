"""Provoke a fault in the real tool, run the printed command as it stands, and see the tool succeed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import zoodoctor
from helpers import RETRAINED

pytestmark = pytest.mark.slow
JSON = "--transformations_config front/tf/ssd_support_api_v1.15.json"
PIPELINE = "--tensorflow_object_detection_api_pipeline_config ssd/pipeline.config"
SSD = "--input_model ssd/frozen_inference_graph.pb"
TRIPS = {
    "legacy-flags-to-ovc": [
        "ovc --input_model net.pb --output_dir out --data_type FP32",
        "ovc --saved_model_dir saved",
        "ovc net.pb --input x --input_shape [1,8,8,3]",
    ],
    "not-a-model-file": ["ovc saved/saved_model.pb", "mo --input_model saved/saved_model.pb --use_legacy_frontend"],
    "checkpoint-prefix-wrong": ["ovc net.ckpt"],
    "input-shape-wrong": ["ovc net.pb --input x:0[1,3,8,8]", "mo --input_model net.pb --input_shape [1,3,8,8]"],
    "malformed-argument": ["mo --input_model net.pb --input_shape [1,8,8,3,]"],
    "option-not-in-release": ["mo --input_model net.pb --data_type FP16"],
    "output-dir-not-writable": ["ovc net.pb --output_model /proc/ir/a.xml"],
    "serve-only-tags": ["mo --saved_model_dir saved --saved_model_tags train --use_legacy_frontend"],
}
DETECTOR_TRIPS = {
    "pipeline-config-missing": f"mo {SSD} {JSON}",
    "unmatched-replacement-nodes": f"mo {SSD} {PIPELINE} --transformations_config front/tf/ssd_v2_support.json",
    "config-update-flag-misused": f"mo {SSD} {PIPELINE} --tensorflow_custom_operations_config_update mine.json",
}
MAKE = """
import tensorflow.compat.v1 as tf
tf.disable_eager_execution()
x = tf.placeholder(tf.float32, [None, None, None, 3], name="x")
y = tf.nn.relu(tf.nn.conv2d(x, tf.get_variable("w", [3, 3, 3, 4], use_resource=False), 1, "VALID"), name="y")
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    tf.train.Saver().save(session, "./net.ckpt")
    tf.saved_model.simple_save(session, "saved", {"x": x}, {"y": y})
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    tf.io.write_graph(frozen, ".", "net.pb", False)
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory, converter_python):
    folder = tmp_path_factory.mktemp("trips")
    subprocess.run([converter_python, "-c", MAKE], cwd=folder, check=True, capture_output=True)
    shutil.copytree(RETRAINED, folder / "ssd")
    (folder / "mine.json").write_text(zoodoctor.check(RETRAINED).changes[0].content)
    return folder


def in_a_shell(line, folder, *pythons):
    path = os.pathsep.join([*(str(Path(python).parent) for python in pythons), os.environ["PATH"]])
    variables = os.environ | {"PATH": path}
    return subprocess.run(
        ["bash", "-c", line],
        cwd=folder,
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )


def provoke_and_correct(rule, typed, folder, converter_python):
    output = in_a_shell(typed, folder, sys.executable, converter_python).stdout
    (folder / "run.txt").write_text(f"$ {typed}\n{output}")
    finding = zoodoctor.log(folder / "run.txt").findings[0]
    assert (finding.rule, bool(finding.fix.command)) == (rule, True), output
    return finding.fix.command


def assert_converts(command, folder, converter_python):
    run = in_a_shell(command, folder, sys.executable, converter_python)
    assert (run.returncode, "SUCCESS" in run.stdout, "Failed to match" in run.stdout) == (0, True, False), run.stdout


@pytest.mark.parametrize(("rule", "typed"), [(rule, line) for rule, lines in TRIPS.items() for line in lines])
def test_the_corrected_conversion_succeeds(rule, typed, models, converter_python, tmp_path):
    pytest.importorskip("openvino")
    folder = shutil.copytree(models, tmp_path / "work")
    assert_converts(provoke_and_correct(rule, typed, folder, converter_python), folder, converter_python)


def test_the_corrected_conversions_of_a_detector_succeed(models, converter_python, tmp_path):
    """Each conversion takes half a minute, so commands that differ only in the order of their options run once."""
    folder = shutil.copytree(models, tmp_path / "work")
    commands = [provoke_and_correct(*trip, folder, converter_python) for trip in DETECTOR_TRIPS.items()]
    for command in {frozenset(command.split(" --")): command for command in commands}.values():
        assert_converts(command, folder, converter_python)


@pytest.mark.parametrize("typed", ["ovc net.pb", "mo --input_model net.pb"])
def test_the_flags_for_a_fuller_log_are_accepted(typed, models, converter_python, log_of, tmp_path):
    pytest.importorskip("openvino")
    log = log_of(f"$ {typed}\nModel Optimizer version: 2024.6.0\n[ ERROR ]  Something new\n")
    command = zoodoctor.log(log).findings[0].fix.command
    assert (
        in_a_shell(command, shutil.copytree(models, tmp_path / "work"), sys.executable, converter_python).returncode
        == 0
    )


@pytest.mark.skipif(not shutil.which("protoc"), reason="protoc is not here")
def test_protoc_compiles_what_was_missing(log_of, tmp_path):
    (protos := tmp_path / "object_detection/protos").mkdir(parents=True)
    (protos / "eval.proto").write_text('syntax = "proto2"; message Eval {}')
    line = 'python -c "from object_detection.protos import eval_pb2"'
    command = zoodoctor.log(log_of(in_a_shell(line, tmp_path, sys.executable).stdout)).findings[0].fix.command
    assert in_a_shell(f"{command} && {line}", tmp_path, sys.executable).returncode == 0
