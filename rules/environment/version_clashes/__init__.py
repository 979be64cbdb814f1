"""The hypotheses of dependency-version-mismatch, which are too many for its own file."""

from .by_structure import BY_STRUCTURE
from .keras import KERAS
from .libraries import LIBRARIES
from .tensorflow import TENSORFLOW

__all__ = ["BY_STRUCTURE", "KERAS", "LIBRARIES", "TENSORFLOW"]
