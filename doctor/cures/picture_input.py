"""Build the preparation of a picture into the IR: its layout and its channel order."""

from __future__ import annotations

from dataclasses import dataclass

from zoodoctor.cures.core.libraries import ov
from zoodoctor.cures.core.plan import Step, Work


@dataclass(frozen=True)
class AdaptPictureInput(Step):
    layout: str = "NHWC"
    """The layout of the tensor that the application feeds."""
    is_bgr: bool = False

    def apply(self, work: Work) -> None:
        steps = ov.preprocess.PrePostProcessor(work.model)
        steps.input().model().set_layout(ov.Layout("NHWC"))
        steps.input().tensor().set_layout(ov.Layout(self.layout))
        if self.is_bgr:
            steps.input().preprocess().reverse_channels()
        work.model = steps.build()
        work.model.set_rt_info(str(self.is_bgr), ["conversion_parameters", "reverse_input_channels"])

    def describe_change(self) -> str:
        return f"The input is one {'BGR' if self.is_bgr else 'RGB'} picture, as {self.layout}."
