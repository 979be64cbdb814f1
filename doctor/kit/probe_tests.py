"""Tests that ask this machine. Only `run` and `env` can make them, since a pasted log may come from anywhere."""

import re

from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Result
from zoodoctor.engine.hypothesis import Test
from zoodoctor.logs.transcript import Hit


def _lacks_avx(case: Case, hit: Hit) -> bool | Result:
    return True if case.probes.has_avx is False else Result.UNKNOWN


def _lacks_device(case: Case, hit: Hit) -> bool | Result:
    named = re.search(r"\b(GPU|NPU|MYRIAD|HDDL)\b", hit.failure.message if hit.failure else hit.line.text)
    device = hit.word("device") or (named[1] if named else "")
    if case.probes.devices is None or not device or any(name.startswith(device) for name in case.probes.devices):
        return Result.UNKNOWN
    return True


def _lacks_path(case: Case, hit: Hit) -> bool | Result:
    """A file that is there now may have been looked for from another folder, so that refutes nothing."""
    return True if case.probes.paths.get(hit["path"].rpartition(" ")[2]) is False else Result.UNKNOWN


LACKS_AVX = Test("this processor has no AVX", _lacks_avx, is_probe=True)
LACKS_DEVICE = Test("OpenVINO does not list that device", _lacks_device, is_probe=True)
LACKS_PATH = Test("there is no such file", _lacks_path, is_probe=True)
