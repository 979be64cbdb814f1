"""The signs of dependency-version-mismatch, which are too many for its own file."""

from .by_structure import BY_STRUCTURE
from .libraries import LIBRARIES
from .tensorflow import TENSORFLOW

__all__ = ["BY_STRUCTURE", "LIBRARIES", "TENSORFLOW"]
