"""The commands as functions. Each returns the command's report, or raises Refusal where no examination can be made."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

from zoodoctor.base.errors import Refusal
from zoodoctor.base.evidence import Evidence
from zoodoctor.base.options import Options, VerifyOptions
from zoodoctor.base.prose import sentences
from zoodoctor.engine.finding import Finding, Fix, Severity
from zoodoctor.engine.report import Report
from zoodoctor.examination.examine import run_examination
from zoodoctor.examination.preflight import check_before_running
from zoodoctor.examination.running import Ran, run_command
from zoodoctor.readers.manifest import written_so_far

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Evidence", "Finding", "Fix", "Refusal", "Report", "Severity", "check", "log", "run", "verify"]

PathLike = str | os.PathLike[str]


class CommonOptions(TypedDict, total=False):
    """Each is the command-line option of the same name."""

    config: PathLike | None
    pipeline_config: PathLike | None
    train_dir: PathLike | None
    openvino: str | None
    python: str | None
    environment: PathLike | None
    shell: str | None
    fix: PathLike | None
    outputs: Sequence[str] | str
    select: Sequence[str] | str
    ignore: Sequence[str] | str
    strict: bool
    verbose: bool
    reproducer: PathLike | None


def check(path: PathLike, *, log: PathLike | None = None, **options: "Unpack[CommonOptions]") -> Report:
    """Examine an export, a training folder, a project, an archive or one file."""
    return _examined(_options(path=path, log=log, **options))


def log(file: PathLike, *, model: PathLike | None = None, **options: "Unpack[CommonOptions]") -> Report:
    """Name the root cause in a log. With `model`, its files confirm or overrule the log."""
    return _examined(_options(path=model, log=file, **options))


def verify(
    path: PathLike,
    *,
    image: PathLike | None = None,
    converter: str | None = None,
    converter_python: PathLike | None = None,
    converter_args: Sequence[str] = (),
    ir: PathLike | None = None,
    embed_image: bool = False,
    timeout: float = VerifyOptions.timeout,
    signature: str | None = None,
    detection_output: bool = False,
    layout: str | None = None,
    bgr: bool = False,
    **options: "Unpack[CommonOptions]",
) -> Report:
    """Convert the model for real, and compare OpenVINO's results with TensorFlow's."""
    if converter not in (None, "mo", "ovc"):
        raise Refusal(f"The converter is mo or ovc, not {converter}.")
    if not timeout > 0:
        raise Refusal("The time limit must be above 0 seconds.")
    if (layout or bgr) and not detection_output:
        raise Refusal("--layout and --bgr belong to --detection-output.")
    if layout not in (None, "nhwc", "nchw"):
        raise Refusal(f"The layout is nhwc or nchw, not {layout}.")
    if (detection_output or signature) and (converter == "mo" or ir or options.get("config")):
        raise Refusal(
            "--detection-output and --signature are built with ovc, and go with neither mo, --config nor --ir."
        )
    verifying = VerifyOptions(
        _text(image),
        converter,
        _text(converter_python),
        tuple(converter_args),
        _text(ir),
        embed_image,
        timeout,
        signature,
        detection_output,
        layout or "nhwc",
        bgr,
    )
    return _examined(_options(path=path, **options), verifying)


def run(
    command: Sequence[str],
    *,
    model: PathLike | None = None,
    save_log: PathLike | None = None,
    to_stderr: bool = False,
    **options: "Unpack[CommonOptions]",
) -> Report:
    """Run a command with its output shown, and then diagnose it. With `to_stderr`, all its output goes there."""
    if not command or isinstance(command, str):
        raise Refusal("Give the command to run after --, as in: zoodoctor run -- ovc model")
    with tempfile.TemporaryDirectory(prefix="zoodoctor-") as scratch:
        given = _options(path=model, log=save_log or os.path.join(scratch, "output.txt"), **options)
        words = list(map(os.fspath, command))
        check_before_running(words, given)
        try:
            ran, given = run_command(words, given, 2 if to_stderr else 1)
        except OSError as error:
            raise Refusal(f"{given.log} cannot be written: {error.strerror}.") from None
        return _examined(given, ran=ran)


def _text(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def _options(**given: Any) -> Options:
    for key, value in given.items():
        if key in ("outputs", "select", "ignore"):
            names = [
                name.strip() for item in ([value] if isinstance(value, str) else value) for name in item.split(",")
            ]
            given[key] = tuple(filter(None, names))
        elif isinstance(value, os.PathLike):
            given[key] = os.fspath(value)
    if given.get("shell") not in (None, "posix", "cmd", "powershell"):
        raise Refusal(f"The shell is posix, cmd or powershell, not {given['shell']}.")
    if "replaceable" not in given:  # the command reads it sooner, before the engine loads
        given["replaceable"] = written_so_far(given.get("fix"))
    return Options(**given)


def _examined(options: Options, verifying: VerifyOptions | None = None, ran: Ran | None = None) -> Report:
    try:
        report = run_examination(options, verifying, ran)
        return report if options.reproducer is None else _packed(report, options.reproducer)
    except OSError as error:
        raise Refusal(f"{error.filename or 'A file'} cannot be read or written: {error.strerror or error}.") from None
    except MemoryError:
        raise Refusal("There is not enough memory to examine this input.") from None


def _packed(report: Report, path: str) -> Report:
    from zoodoctor.reports.reproducer import with_reproducer  # late: it draws the page

    try:
        return with_reproducer(report, path)
    except Refusal as refusal:
        return replace(report, write_failure=sentences(report.write_failure, str(refusal)))
