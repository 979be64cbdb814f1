"""A SavedModel without a signature gets one, from a function that was saved with it."""

from __future__ import annotations

import os
from dataclasses import dataclass

from zoodoctor.cures.core.libraries import tf
from zoodoctor.cures.core.plan import Declined, Step, Work


@dataclass(frozen=True)
class AddSignature(Step):
    function: str | None = None
    """The first by name, if none is given."""

    def apply(self, work: Work) -> None:
        loaded = tf.saved_model.load(work.path)
        saved = {name: getattr(value, "concrete_functions", ()) for name, value in sorted(vars(loaded).items())}
        traced = {name: traces[0] for name, traces in saved.items() if traces and not name.startswith("_default")}
        name = self.function or next(iter(traced), "")
        if name not in traced:
            raise Declined(f"it has no function {name} to make a signature of; it has {', '.join(traced) or 'none'}")
        work.path = os.path.join(work.scratch, "signed")
        tf.saved_model.save(loaded, work.path, signatures={"serving_default": traced[name]})

    def describe(self) -> str:
        return f"make a signature of {self.function or 'its first function'}"

    def describe_change(self) -> str:
        return "" if self.function else "--signature chooses another of its functions."
