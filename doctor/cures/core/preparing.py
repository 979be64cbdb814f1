"""A request for a worker: take a model through the first steps of a plan."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from zoodoctor.cures.core.plan import Step, Work


@dataclass(frozen=True)
class RunSteps:
    """Run the first steps of a plan. Return the path of the model, or of the frozen graph, that they end with."""

    steps: tuple[Step, ...]
    source: str
    folder: str
    custom_objects: str | None = None

    def run(self) -> str:
        work = Work(self.source, self.folder, self.folder, self.custom_objects)
        for step in self.steps:
            step.apply(work)
        if work.graph is None:
            return work.path
        Path(self.folder, "frozen.pb").write_bytes(work.graph.SerializeToString())
        return os.path.join(self.folder, "frozen.pb")
