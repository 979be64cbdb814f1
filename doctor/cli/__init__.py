"""Arguments in, exit status out."""

from .program import main

__all__ = ["main"]
