"""Raise each planted fault for real, and score `zoodoctor log` on its traceback.

python tests/planted/plant.py [-v] SET...
"""

import os
import runpy
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import faults

import zoodoctor

os.environ.update(CI="true", TF_CPP_MIN_LOG_LEVEL="3")
PREAMBLE = "import keras\nimport numpy as np\nimport openvino as ov\nimport tensorflow as tf\n"


def prepare_names():
    import keras
    import numpy as np
    import openvino as ov
    import tensorflow as tf

    def build_model():
        layers = [keras.Input((8, 8, 3)), keras.layers.Conv2D(2, 3), keras.layers.Flatten(), keras.layers.Dense(3)]
        return keras.Sequential(layers)

    def convert(function):
        module = tf.Module()
        module.serve = tf.function(function, input_signature=[tf.TensorSpec((1, 8, 8, 3))])
        tf.saved_model.save(module, "other", signatures=module.serve)
        return ov.convert_model("other")

    def cut_short(name):
        Path(f"short-{name}").write_bytes(Path(name).read_bytes()[:700])
        return f"short-{name}"

    model = build_model()
    for name in ("model.keras", "model.h5"):
        model.save(name)
    model.export("saved", verbose=False)
    ir, core = ov.convert_model("saved"), ov.Core()
    ov.save_model(ir, "model.xml")
    compiled = core.compile_model(ir, "CPU")
    shared = {
        "ir": ir,
        "core": core,
        "compiled": compiled,
        "XML": "model.xml",
        "convert": convert,
        "cut_short": cut_short,
    }
    return lambda: (
        shared | {"x": np.ones((1, 8, 8, 3), "f"), "model": build_model(), "request": compiled.create_infer_request()}
    )


def raise_fault(form, names, number):
    """Return what Python would print, or None where this release of the library takes the form."""
    path = Path(f"app{number}.py").absolute()
    path.write_text(f"{PREAMBLE}{form}\n")
    try:
        runpy.run_path(str(path), names, "__main__")
    except Exception as error:
        printed = traceback.TracebackException.from_exception(error)
        printed.stack[:] = [
            frame for frame in printed.stack if "runpy" not in frame.filename and frame.filename != __file__
        ]
        return "$ python app.py\n" + "".join(printed.format())
    return None


def score(kinds, make_names, is_verbose):
    tally = Counter()
    forms = [(kind, rules, form) for kind, (rules, forms) in kinds.items() for form in forms]
    for number, (kind, rules, form) in enumerate(forms):
        if log := raise_fault(form, make_names(), f"{len(forms)}_{number}"):
            Path("log.txt").write_text(log)
            first = next(iter(zoodoctor.log("log.txt").alarms), None)
            is_right = first is not None and first.rule in rules
            grade = (
                "all-clear"
                if first is None
                else "unexplained"
                if first.rule == "unexplained-failure"
                else first.confidence.value
            )
            tally[grade, is_right] += 1
            if is_verbose and not is_right:
                print(f"{kind} | {form!r} | {grade} {first and first.rule} | {first and first.evidence[0].text[:150]}")
    return tally


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        make_names = prepare_names()
        for name in (word for word in sys.argv[1:] if word != "-v"):
            tally = score(getattr(faults, name), make_names, "-v" in sys.argv)
            for grade in ("certain", "likely", "possible", "unexplained", "all-clear"):
                print(f"score {name} {grade} {tally[grade, True]} of {tally[grade, True] + tally[grade, False]}")
