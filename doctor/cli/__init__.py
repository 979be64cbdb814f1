"""Arguments in, exit status out."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from zoodoctor.readers.manifest import list_written_files

from .arguments import parse_arguments


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parsed = parse_arguments(sys.argv[1:] if arguments is None else arguments)
    # Now, since another run could finish in the same folder while the engine loads.
    parsed.replaceable = list_written_files(getattr(parsed, "fix", None))
    if arguments is None:
        # Modules and graphs are many small objects that live to the end, so searching them for cycles is wasted time.
        gc.set_threshold(200_000)
    from .program import dispatch  # late: --help needs none of it

    return dispatch(parsed, owns_process=arguments is None)


def run_and_exit() -> NoReturn:
    """The command itself. Files and children are closed by now, and freeing each object would only take time."""
    status = main()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
