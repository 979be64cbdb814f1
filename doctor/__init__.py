"""Tells you why a TensorFlow model will not fine-tune, load, convert to OpenVINO or run there."""

from zoodoctor.base.errors import Refusal
from zoodoctor.base.evidence import Evidence
from zoodoctor.engine.finding import Finding, Fix, Severity
from zoodoctor.engine.report import Report

from .api import check, log, run, verify
from .version import __version__

__all__ = [
    "Evidence",
    "Finding",
    "Fix",
    "Refusal",
    "Report",
    "Severity",
    "__version__",
    "check",
    "log",
    "run",
    "verify",
]
