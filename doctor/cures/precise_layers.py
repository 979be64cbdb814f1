"""Mark layers that a device must compute in FP32, though it runs the others in FP16."""

from __future__ import annotations

from dataclasses import dataclass

from zoodoctor.cures.core.plan import Step, Work


@dataclass(frozen=True)
class KeepLayersPrecise(Step):
    layers: tuple[str, ...]

    def apply(self, work: Work) -> None:
        for node in work.model.get_ops():
            if node.get_friendly_name() in self.layers:
                node.get_rt_info()["precise_0"] = ""

    def describe(self) -> str:
        return f"mark {len(self.layers)} of its layers to stay in FP32"
