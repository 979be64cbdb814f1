"""Arguments in, exit status out."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

from zoodoctor.readers.manifest import written_so_far

from .arguments import build_parser


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    parsed = build_parser().parse_args(arguments)
    # Now, since another run could finish in the same folder while the engine loads.
    parsed.replaceable = written_so_far(getattr(parsed, "fix", None))
    if arguments is None:
        # Modules and graphs are many small objects that live to the end, so searching them for cycles is wasted time.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    from .program import carry_out  # late: --help needs none of it

    return carry_out(parsed, owns_process=arguments is None)
