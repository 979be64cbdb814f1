"""What many tests share: where things are, and how to run zoodoctor as a user does."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
LOGS = FIXTURES / "logs"
RETRAINED = FIXTURES / "retrained_ssd"
SHARED = ROOT.parent / "shared"
PROJECT = "ssd_trained_project_tf1.14"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is not here")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments, cwd=None, stdin=None, env=None, **options):
    command = [sys.executable, "-m", "zoodoctor", *map(str, arguments)]
    environment = os.environ | {"COLUMNS": "80"} | (env or {})
    run = subprocess.run(command, cwd=cwd, input=stdin, env=environment, capture_output=True, timeout=900, **options)
    result = Result(run.returncode, run.stdout.decode(errors="replace"), run.stderr.decode(errors="replace"))
    assert "Traceback (most" not in result.err
    assert "a defect in zoodoctor" not in result.err
    return result


def alarms(report):
    """The rule of each error and warning. No rule may have crashed."""
    assert [check for check in report.checks if check.status.value == "crashed"] == []
    return [finding.rule for finding in report.alarms]


def written(report, kind):
    return next(Path(item.path) for item in report.written if item.kind == kind)


def edit(path, old, new, count=1):
    """Replace text in a file, and return the line where the change starts."""
    text = path.read_bytes().decode()
    assert old in text
    path.write_bytes(text.replace(old, new, count).encode())
    return text[: text.index(old)].count("\n") + 1


def write_records(path, change):
    """Rewrite a TFRecord file with TensorFlow, passing the features of its third example through `change`."""
    import tensorflow as tf

    examples = [tf.train.Example.FromString(record.numpy()) for record in tf.data.TFRecordDataset(str(path))]
    change(examples[2].features.feature)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for example in examples:
            writer.write(example.SerializeToString())


def oracle(python, export, config):
    """What Model Optimizer 2024.6 and TensorFlow say of a JSON, as in "10/10 detections agree"."""
    run = subprocess.run([python, SHARED / "tools/oracle.py", export, config], capture_output=True, text=True)
    return run.stdout or run.stderr
