"""Hold `check`'s prediction against the real ovc, on models that no rule was written from.

python scripts/judge_predictions.py [operations | applications]

The first makes one SavedModel for each of a seeded sample of TensorFlow's operations. The second takes one member of
each family of keras.applications, with random weights, and runs the command that `check` prints for its .keras file.
"""

import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

os.environ.update(CI="true", TF_CPP_MIN_LOG_LEVEL="3", KERAS_BACKEND="tensorflow")

import keras
import openvino
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import zoodoctor

SEED, SAMPLE = 14, 120
FAMILIES = (
    "ConvNeXtTiny", "DenseNet121", "EfficientNetB0", "EfficientNetV2B0", "InceptionResNetV2", "InceptionV3",
    "MobileNet", "MobileNetV2", "MobileNetV3Small", "NASNetMobile", "ResNet50", "ResNet50V2", "VGG16", "Xception",
)  # fmt: skip
Verdict = tuple[str, bool, list[str]]
"""A model's name, whether ovc converts it, and the alarms of `check`."""


def traced(name: str) -> Callable[..., Any] | None:
    """The operation with the model's input on each of its own, for the first type and shape that it takes."""
    definition = op_def_registry.get(name)
    if definition is None or definition.is_stateful or not definition.input_arg or not definition.output_arg:
        return None

    def apply(x: Any) -> Any:
        return tf.nest.flatten(getattr(tf.raw_ops, name)(**{port.name: x for port in definition.input_arg}))[0]

    for dtype in (tf.float32, tf.int32, tf.bool):
        for shape in ([2, 4, 4], [1, 4, 4, 3], [4]):
            with suppress(Exception):
                function = tf.function(apply, autograph=False).get_concrete_function(tf.TensorSpec(shape, dtype, "x"))
                if function(tf.ones(shape, dtype)).dtype in (tf.float32, tf.int32, tf.int64, tf.bool):
                    return function
    return None


def alarms_of(path: Path) -> list[str]:
    return [finding.rule for finding in zoodoctor.check(path).alarms]


def operations(scratch: Path) -> Iterator[Verdict]:
    names, made = sorted(name for name in dir(tf.raw_ops) if name[0].isupper()), 0
    for name in random.Random(SEED).sample(names, len(names)):
        if made < SAMPLE and (function := traced(name)):
            made += 1
            tf.saved_model.save(tf.Module(), folder := scratch / name, signatures=function)
            try:
                converts = bool(openvino.convert_model(folder).outputs)
            except Exception:
                converts = False
            yield name, converts, alarms_of(folder)


def applications(scratch: Path) -> Iterator[Verdict]:
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for name in FAMILIES:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            getattr(keras.applications, name)(weights=None).save(file := Path(folder, "model.keras"))
            command = zoodoctor.check(file).command or "false"
            subprocess.run(command, shell=True, cwd=folder, env=variables, capture_output=True, check=False)
            exported = [alarm for found in Path(folder).glob("*/saved_model.pb") for alarm in alarms_of(found.parent)]
            yield name, any(Path(folder).glob("*.xml")), alarms_of(file) + exported


def main(scratch: Path, kinds: list[str]) -> int:
    tally: Counter[str] = Counter()
    for source in (source for source in (operations, applications) if source.__name__ in kinds or not kinds):
        for name, converts, alarms in source(scratch):
            right = "right" if converts != bool(alarms) else "FALSE ALARM" if alarms else "MISSED"
            tally[f"{source.__name__}, {'converts' if converts else 'refused'}, {right}"] += 1
            print(name, "converts" if converts else "refused", right, *alarms, flush=True)
    print(*(f"{count} {kind}" for kind, count in sorted(tally.items())), sep="\n")
    return int(not all(kind.endswith("right") for kind in tally))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(main(Path(temporary), sys.argv[1:]))
