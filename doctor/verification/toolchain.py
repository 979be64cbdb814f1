"""Which Python converts, with which converter, and which runs TensorFlow."""

import os
import shutil
import sys
from dataclasses import dataclass

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import Options, VerifyOptions
from zoodoctor.converters.releases import LATEST, Release, parse_release
from zoodoctor.repairs.freezing import TENSORFLOW_EXTRA, has_tensorflow
from zoodoctor.workers.launcher import ChildFailed, Children

_MAKE_ENVIRONMENT = (
    "It cannot share an environment with current OpenVINO, so make one for it:\n"
    "  python3.11 -m venv mo-env && mo-env/bin/pip install openvino-dev==2024.6.0 tensorflow==2.15.1\n"
    "and add --converter-python mo-env/bin/python"
)


@dataclass(frozen=True)
class Toolchain:
    converter: str
    release: Release
    python: str
    tensorflow_python: str
    has_both: bool = False
    """`python` has TensorFlow too, as the script of a cure needs."""


def find_toolchain(options: Options, verifying: VerifyOptions, children: Children) -> Toolchain:
    named = verifying.converter_python
    python = shutil.which(named) if named else sys.executable
    if python is None:
        raise Refusal(f"--converter-python {named} is no program that can be run.")
    python = os.path.abspath(python)
    try:
        has = children.work("The Python", python, "probe")
    except ChildFailed as failure:
        raise Refusal(f"{named} is no Python 3.8 or later that can be used: {failure.last_words or failure}") from None
    own_build = verifying.detection_output or verifying.signature
    converter = verifying.converter or (
        "mo" if options.config or (named and has["openvino-dev"] and not own_build) else "ovc"
    )
    where = named or "this Python"
    if converter == "ovc" and options.config:
        raise Refusal("ovc reads no JSON. Leave out --config, or use --converter mo.")
    if converter == "mo" and not has["openvino-dev"] and not verifying.ir:
        raise Refusal(f"Model Optimizer is not installed in {where}. {_MAKE_ENVIRONMENT}")
    if not has["openvino"]:
        extra = "openvino" if has_tensorflow() else "all"
        raise Refusal(f'OpenVINO is not installed in {where}. In zoodoctor\'s folder, run: pip install ".[{extra}]"')
    if not (has["tensorflow"] or has_tensorflow()):
        raise Refusal(f"TensorFlow is needed to run the original. In zoodoctor's folder, run: {TENSORFLOW_EXTRA}")
    release = parse_release(has["openvino-dev" if converter == "mo" and has["openvino-dev"] else "openvino"]) or LATEST
    if release < Release(2023, 1):
        raise Refusal(f"verify needs OpenVINO 2023.1 or later, and {where} has {release}.")
    return Toolchain(converter, release, python, sys.executable if has_tensorflow() else python, has["tensorflow"])
