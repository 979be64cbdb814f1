"""The programs that scripts/benchmark.py compares zoodoctor with.

python scripts/benchmark_programs.py saved_model|tensorflow_lite|litert|application PATH
"""

import os
import sys
import tempfile
import time

os.environ.update(CI="true", TF_CPP_MIN_LOG_LEVEL="3")

WARM_UP, TIMED_INFERENCES = 20, 600


def convert_and_run(path: str) -> None:
    import numpy as np
    import openvino as ov

    with tempfile.TemporaryDirectory() as folder:
        ov.save_model(ov.convert_model(path), f"{folder}/model.xml")
        ov.compile_model(f"{folder}/model.xml", "CPU")(np.ones((1, 224, 224, 3), "float32"))


def compare_saved_model(path: str) -> None:
    import tensorflow as tf

    tf.saved_model.load(path).signatures["serving_default"](tf.ones((1, 224, 224, 3)))
    convert_and_run(path)


def compare_in_tensorflow_lite(path: str) -> None:
    import tensorflow as tf

    interpreter = tf.lite.Interpreter(path)
    interpreter.allocate_tensors()
    interpreter.invoke()
    convert_and_run(path)


def compare_in_litert(path: str) -> None:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(path)
    interpreter.allocate_tensors()
    interpreter.invoke()
    convert_and_run(path)


def run_application(path: str) -> None:
    """Print the time of the later inferences, so that the start and the recorded ones do not count."""
    import cv2
    import openvino as ov

    model = ov.compile_model(ov.convert_model(path), "CPU")
    picture = min(entry.path for entry in os.scandir(os.path.dirname(path)) if entry.name.endswith(".png"))
    for number in range(WARM_UP + TIMED_INFERENCES):
        if number == WARM_UP:
            start = time.perf_counter()
        model(cv2.resize(cv2.imread(picture), (224, 224))[None, ..., ::-1] / 127.5 - 1)
    print("seconds:", time.perf_counter() - start)


if __name__ == "__main__":
    programs = {
        "saved_model": compare_saved_model,
        "tensorflow_lite": compare_in_tensorflow_lite,
        "litert": compare_in_litert,
        "application": run_application,
    }
    programs[sys.argv[1]](sys.argv[2])
