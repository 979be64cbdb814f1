"""The commands as functions. Each returns the command's report, or raises Refusal where no examination can be made."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict

from zoodoctor.base.errors import Refusal
from zoodoctor.base.evidence import Evidence
from zoodoctor.base.options import Options, VerifyOptions
from zoodoctor.base.prose import join_sentences
from zoodoctor.engine.finding import Finding, Fix, Severity
from zoodoctor.engine.report import Report
from zoodoctor.examination.examine import examine, examine_by_converting, examine_environment
from zoodoctor.examination.preflight import check_before_running, check_before_verifying
from zoodoctor.examination.running import run_command
from zoodoctor.readers.manifest import list_written_files
from zoodoctor.watching.watcher import prepare_hooks

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Evidence", "Finding", "Fix", "Refusal", "Report", "Severity", "check", "env", "log", "run", "verify"]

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
    given = _make_options(path=path, log=log, **options)
    return _finish(lambda: examine(given), given)


def log(file: PathLike, *, model: PathLike | None = None, **options: "Unpack[CommonOptions]") -> Report:
    """Name the root cause in a log. With `model`, its files confirm or overrule the log."""
    given = _make_options(path=model, log=file, **options)
    return _finish(lambda: examine(given), given)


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
    data: PathLike | None = None,
    samples: int | None = None,
    preprocess: str | None = None,
    custom_objects: PathLike | None = None,
    device: str | None = None,
    precision: str | None = None,
    input_shape: Sequence[str] | str = (),
    int8: bool = False,
    max_drop: float = VerifyOptions.max_drop,
    runtime_python: PathLike | None = None,
    **options: "Unpack[CommonOptions]",
) -> Report:
    """Convert the model for real, compare OpenVINO's results with the original's, and cure what fails."""
    if (layout or bgr) and not detection_output:
        raise Refusal("--layout and --bgr need --detection-output.")
    verifying = VerifyOptions(
        image=_spell_path(image),
        converter=converter,
        converter_python=_spell_path(converter_python),
        converter_args=tuple(converter_args),
        ir=_spell_path(ir),
        embed_image=embed_image,
        timeout=timeout,
        signature=signature,
        detection_output=detection_output,
        layout=layout or VerifyOptions.layout,
        bgr=bgr,
        data=_spell_path(data),
        samples=samples,
        preprocess=preprocess,
        custom_objects=_spell_path(custom_objects),
        device=device and device.upper(),
        precision=precision,
        input_shape=(input_shape,) if isinstance(input_shape, str) else tuple(input_shape),
        int8=int8,
        max_drop=max_drop,
        runtime_python=_spell_path(runtime_python),
    )
    given = _make_options(path=path, **options)
    check_before_verifying(given, verifying)
    return _finish(lambda: examine_by_converting(given, verifying), given)


def run(
    command: Sequence[str],
    *,
    model: PathLike | None = None,
    save_log: PathLike | None = None,
    to_stderr: bool = False,
    reference: str | None = None,
    embed_image: bool = False,
    **options: "Unpack[CommonOptions]",
) -> Report:
    """Run a command with its output shown, and then diagnose it. With `to_stderr`, all its output goes there."""
    if not command or isinstance(command, str):
        raise Refusal("Give the command to run after --, as in: zoodoctor run -- ovc model")
    with prepare_hooks() as scratch:
        output = save_log or scratch / "output.txt"
        given = _make_options(path=model, log=output, reference=reference, embed_image=embed_image, **options)
        words = list(map(os.fspath, command))
        check_before_running(words, given)
        try:
            ran, given = run_command(words, given, 2 if to_stderr else 1, scratch)
        except OSError as error:
            raise Refusal(f"{given.log} cannot be written: {error.strerror}.") from None
        return _finish(lambda: examine(given, ran), given)


def env(**options: "Unpack[CommonOptions]") -> Report:
    """Examine a Python environment: this one, or that of `environment`."""
    given = _make_options(examines_environment=True, **options)
    return _finish(lambda: examine_environment(given), given)


def _spell_path(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def _make_options(**given: Any) -> Options:
    for key, value in given.items():
        if key in ("outputs", "select", "ignore"):
            listed = value if isinstance(value, str) else ",".join(value)
            names = [name.strip() for name in listed.split(",")]
            given[key] = tuple(filter(None, names))
        elif isinstance(value, os.PathLike):
            given[key] = os.fspath(value)
    if given.get("shell") not in (None, "posix", "cmd", "powershell"):
        raise Refusal(f"The shell is posix, cmd or powershell, not {given['shell']}.")
    if "replaceable" not in given:  # the command reads it sooner, before the engine loads
        given["replaceable"] = list_written_files(given.get("fix"))
    return Options(**given)


def _finish(make_report: Callable[[], Report], options: Options) -> Report:
    try:
        report = make_report()
        return report if options.reproducer is None else _add_reproducer(report, options.reproducer)
    except OSError as error:
        raise Refusal(f"{error.filename or 'A file'} cannot be read or written: {error.strerror or error}.") from None
    except MemoryError:
        raise Refusal("There is not enough memory to examine this input.") from None


def _add_reproducer(report: Report, path: str) -> Report:
    from zoodoctor.reports.reproducer import write_reproducer  # late: it draws the page

    try:
        return write_reproducer(report, path)
    except Refusal as refusal:
        return replace(report, write_failure=join_sentences(report.write_failure, str(refusal)))
