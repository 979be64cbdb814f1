"""Which release, Python and shell the advice is for, and why."""

import os
import re

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import Options
from zoodoctor.commands.shell import Shell
from zoodoctor.converters.choice import ReleaseChoice
from zoodoctor.converters.releases import LAST_MODEL_OPTIMIZER, LATEST, OLDEST, Python, parse_release
from zoodoctor.logs.run import Run
from zoodoctor.readers.installed import Environment


def choose_release(options: Options, run: Run | None, environment: Environment) -> ReleaseChoice:
    if options.openvino is not None:
        release = parse_release(options.openvino)
        if release is None:
            raise Refusal(
                f"--openvino {options.openvino} is no OpenVINO release. They run from {OLDEST} to {LATEST}, "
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


def stated_python(options: Options) -> Python | None:
    if options.python is None:
        return None
    match = re.fullmatch(r"([23])\.(\d{1,2})(\.\d+)?", options.python.strip())
    if match is None:
        raise Refusal(f"--python takes a version such as 3.7, not {options.python}.")
    return int(match[1]), int(match[2])


def local_shell(options: Options) -> Shell:
    if options.shell:
        return Shell(options.shell)
    if os.name != "nt" or "MSYSTEM" in os.environ:
        return Shell.POSIX
    return Shell.CMD if "PROMPT" in os.environ else Shell.POWERSHELL
