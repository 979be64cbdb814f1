"""Tells you why a TensorFlow detection model will not fine-tune, load or convert to OpenVINO."""

from .api import check, log, verify
from .diagnosis import Report
from .errors import Refusal
from .finding import Evidence, Finding, Fix, Severity
from .version import __version__

__all__ = ["Evidence", "Finding", "Fix", "Refusal", "Report", "Severity", "__version__", "check", "log", "verify"]
