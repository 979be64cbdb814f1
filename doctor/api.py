"""The commands as functions. Each returns the command's report, or raises Refusal where no examination can be made."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import Options, VerifyOptions
from zoodoctor.engine.report import Report
from zoodoctor.examination.examine import run_examination

if TYPE_CHECKING:
    from typing_extensions import Unpack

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
    **options: "Unpack[CommonOptions]",
) -> Report:
    """Convert the model for real, and compare OpenVINO's results with TensorFlow's."""
    if converter not in (None, "mo", "ovc"):
        raise Refusal(f"The converter is mo or ovc, not {converter}.")
    if not timeout > 0:
        raise Refusal("The time limit must be above 0 seconds.")
    verifying = VerifyOptions(
        _text(image), converter, _text(converter_python), tuple(converter_args), _text(ir), embed_image, timeout
    )
    return _examined(_options(path=path, **options), verifying)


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
    return Options(**given)


def _examined(options: Options, verifying: VerifyOptions | None = None) -> Report:
    try:
        return run_examination(options, verifying)
    except OSError as error:
        raise Refusal(f"{error.filename or 'A file'} cannot be read or written: {error.strerror or error}.") from None
    except MemoryError:
        raise Refusal("There is not enough memory to examine this input.") from None
