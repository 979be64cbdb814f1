"""Runs a model on saved inputs, and saves what it gives."""

from __future__ import annotations

import time
from collections.abc import Callable

from zoodoctor.workers.arrays import Arrays, load_arrays, save_arrays

from .digests import digest_tensors
from .records import RunReport


def run_calls(call: Callable[[Arrays], Arrays], feeds: str, results: str, digests: bool = False) -> RunReport:
    """A call that fails leaves no outputs, and the others still run."""
    outputs, errors, times = [], [], []
    for feed in load_arrays(feeds):
        start = time.perf_counter()
        try:
            result, error = call(feed), None
        except (RuntimeError, ValueError) as failure:
            result, error = {}, str(failure).strip().rpartition("\n")[2] or type(failure).__name__
        times.append(time.perf_counter() - start)
        outputs.append(digest_tensors(result) if digests else result)
        errors.append(error)
    save_arrays(results, outputs)
    return RunReport(tuple(errors), min(times))
