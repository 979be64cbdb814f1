"""The Object Detection API's own builders, trainers and exporters judge our claims and commands. Not part of CI.

RESEARCH is the research folder of tensorflow/models, with its protos compiled. TF1_PYTHON and TF2_PYTHON are Pythons
that can run it, under TensorFlow 1.15 and 2.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from config_rejections import INNOCENT, REJECTED, apply

import zoodoctor
from helpers import PROJECT, ROOT, edit

NEEDED = ("RESEARCH", "TF1_PYTHON", "TF2_PYTHON")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(os.environ.get, NEEDED)), reason=f"{', '.join(NEEDED)} are not set"),
]
both = pytest.mark.parametrize("generation", [1, 2])
CONFIG = "--pipeline_config_path=pipeline.config"
EXPORT = f"python3 -m object_detection.export_inference_graph {CONFIG}"
TRAIN = f"python3 -m object_detection.model_main {CONFIG} --num_train_steps=1"
PREFIX = "--trained_checkpoint_prefix=training/model.ckpt"
TRIPS = [
    (1, "export-dir-exists", f"{EXPORT} {PREFIX}-400 --output_directory=exported"),
    (1, "checkpoint-prefix-wrong", f"{EXPORT} {PREFIX}-400.index --output_directory=out"),
    (1, "checkpoint-prefix-wrong", f"{EXPORT} {PREFIX}-999 --output_directory=out"),
    (1, "command-flags-wrong", f"{EXPORT} {PREFIX}-400 –output_directory=out"),
    (1, "train-dir-collision", f"{TRAIN} --model_dir=exported"),
    (
        2,
        "command-flags-wrong",
        f"python3 -m object_detection.model_main_tf2 {CONFIG.replace('=', '==')} --model_dir=run",
    ),
]


def in_a_shell(line, folder, generation):
    research = Path(os.environ["RESEARCH"])
    programs = [Path(python).parent for python in (os.environ[f"TF{generation}_PYTHON"], sys.executable)]
    variables = os.environ | {
        "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
        "PYTHONPATH": f"{research}{os.pathsep}{research / 'slim'}",
    }
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    return subprocess.run(["bash", "-c", line], cwd=folder, env=variables, timeout=1500, **output)


def shortened(project, generation):
    config = project / "pipeline.config"
    edit(config, "num_steps: 400", "num_steps: 2")
    edit(config, "batch_size: 8", "batch_size: 2")
    if generation == 2:
        text = config.read_text().replace('net_v2"', 'net_v2_keras"').replace('_fpn"', '_fpn_keras"')
        config.write_text(text)
    return config


@both
def test_the_builders_reject_what_we_say_they_do(generation, copy_of):
    verdicts, configs = {}, {}
    fine_tuning = 'fine_tune_checkpoint: "elsewhere/ckpt-0" fine_tune_checkpoint_type: "{}" num_steps'
    edits = {kind: ("num_steps", fine_tuning.format(kind)) for kind in ("detection", "full", "fine_tune", "Detection")}
    edits["all variables"] = (
        "num_steps",
        f"load_all_detection_checkpoint_vars: true {fine_tuning.format('detection')}",
    )
    for name in [*REJECTED, *INNOCENT, *edits]:
        project = copy_of(PROJECT, name)
        edit(project / "pipeline.config", *edits[name]) if name in edits else apply(name, project / "pipeline.config")
        configs[name] = str(shortened(project, generation))
        rules = "pipeline-config-invalid,image-size-unsuitable,checkpoint-type-wrong"
        verdicts[name] = bool(zoodoctor.check(configs[name], select=rules).alarms)
    (project / "configs.json").write_text(json.dumps(configs))
    run = in_a_shell(f"python3 {ROOT / 'tests/trainers/judge_configs.py'} configs.json", project, generation)
    raised = json.loads(run.stdout.splitlines()[-1])
    assert {name: raised[name] for name in verdicts if verdicts[name] != bool(raised[name])} == {}


@both
def test_the_printed_commands_lead_from_a_fresh_project_to_an_ir(generation, project):
    for folder in ("exported", "training"):
        shutil.rmtree(project / folder)
    shortened(project, generation)
    for _stage in ("train", "export", "convert"):
        report = json.loads(in_a_shell("zoodoctor check . --format json", project, generation).stdout)
        assert [finding for finding in report["findings"] if finding["severity"] == "error"] == []
        run = in_a_shell(report["next_command"] or report["ovc_command"], project, generation)
        assert run.returncode == 0, run.stdout[-3000:]
    assert list(project.rglob("*.xml"))


@pytest.mark.parametrize(("generation", "rule", "typed"), TRIPS)
def test_the_corrected_command_succeeds(generation, rule, typed, project, log_of, monkeypatch):
    shortened(project, generation)
    monkeypatch.chdir(project)
    output = in_a_shell(typed, project, generation).stdout
    finding = zoodoctor.log(log_of(f"$ {typed}\n{output}"), model=".").findings[0]
    assert (finding.rule, bool(finding.fix.command)) == (rule, True), output[-3000:]
    again = in_a_shell(finding.fix.command, project, generation)
    assert again.returncode == 0, again.stdout[-3000:]
