"""Which release, Python and shell the advice is for, and why."""

import os
import re
from dataclasses import dataclass

from ..converters.releases import LAST_MODEL_OPTIMIZER, LATEST, OLDEST, Python, Release, parse_release
from ..errors import Refusal
from ..options import Options
from ..readers.installed import Environment
from ..readers.log.run import Run
from ..shell import Shell


@dataclass(frozen=True)
class ReleaseChoice:
    release: Release
    why: str
    earliest: Release
    """Earlier than `release` where a log leaves a range open."""
    is_default: bool = False

    @property
    def json_flag(self) -> str:
        """The old spelling works until 2022.3, so it is the safe one for a range that spans the change."""
        spans_change = self.earliest.year < 2020 and not self.release.is_pip_package
        return (self.earliest if spans_change else self.release).json_flag

    def __str__(self) -> str:
        if self.earliest == self.release:
            return str(self.release)
        return f"{self.release} or earlier" if self.earliest == OLDEST else f"{self.earliest} to {self.release}"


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
    installed = environment.packages.get("openvino-dev")
    if installed and (release := parse_release(installed.version)):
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
