"""Which release, Python and shell the advice is for, and why."""

import os
import re

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import Options
from zoodoctor.commands.release_choice import ReleaseChoice
from zoodoctor.commands.releases import FIRST_OVC, LAST_MODEL_OPTIMIZER, LATEST, OLDEST, Python, parse_release
from zoodoctor.commands.shell import Shell
from zoodoctor.detection.detectors import find_detector
from zoodoctor.logs.run import Run
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model
from zoodoctor.readers.installed import Environment
from zoodoctor.workspace.export import Export


def choose_release(options: Options, run: Run | None, environment: Environment) -> ReleaseChoice:
    if options.openvino is not None:
        release = parse_release(options.openvino)
        if release is None:
            raise Refusal(
                f"--openvino {options.openvino} is not an OpenVINO release. They run from {OLDEST} to {LATEST}, "
                "and are written like 2019R2, 2021.4 or 2024.6.0."
            )
        return ReleaseChoice(release, "given with --openvino", release)
    if run and run.origin.releases:
        first, last = run.origin.releases
        return ReleaseChoice(last, f"from the log's {run.origin.release_clue}", first)
    installed = environment.package("openvino-dev")
    if installed and (release := parse_release(str(installed.version))):
        return ReleaseChoice(release, "the installed Model Optimizer", release)
    why = "the last Model Optimizer; --openvino names another"
    return ReleaseChoice(LAST_MODEL_OPTIMIZER, why, LAST_MODEL_OPTIMIZER, is_default=True)


def parse_stated_python(options: Options) -> Python | None:
    if options.python is None:
        return None
    match = re.fullmatch(r"([23])\.(\d{1,2})(\.\d+)?", options.python.strip())
    if match is None:
        raise Refusal(f"--python takes a version such as 3.7, not {options.python}.")
    return int(match[1]), int(match[2])


def choose_local_shell(options: Options) -> Shell:
    if options.shell:
        return Shell(options.shell)
    if os.name != "nt" or "MSYSTEM" in os.environ:
        return Shell.POSIX
    return Shell.CMD if "PROMPT" in os.environ else Shell.POWERSHELL


def choose_release_for_export(
    choice: ReleaseChoice, model: Model | None, export: Export, environment: Environment
) -> ReleaseChoice:
    """Where nothing names a release, only an export of the Object Detection API is left to Model Optimizer."""
    is_from_the_api = export.pipeline or (isinstance(model, GraphModel) and _is_detector(model))
    if not choice.is_default or model is None or is_from_the_api:
        return choice
    installed = environment.package("openvino")
    release = parse_release(str(installed.version)) if installed else None
    if release and release >= FIRST_OVC:
        return ReleaseChoice(release, "the installed OpenVINO", release, True, "ovc")
    return ReleaseChoice(LATEST, "the newest known; --openvino names another", LATEST, True, "ovc")


def _is_detector(model: GraphModel) -> bool:
    return model.served is not None and bool(
        find_detector(model) or "detection_boxes" in model.served.outputs or model.is_for_tflite
    )
