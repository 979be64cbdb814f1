"""Save the weights in FP16, but not the constants that rounding would ruin."""

from __future__ import annotations

from dataclasses import dataclass

from zoodoctor.cures.core.libraries import np, ops, ov
from zoodoctor.cures.core.plan import FP16_LARGEST, SaveIr, Step, Work, compute_fingerprint

_SMALLEST_COMPRESSED = 256
"""Smaller constants are biases, scales and sizes. They take no room, and their rounding shows most."""


@dataclass(frozen=True)
class CompressSafely(Step):
    is_cure: bool = False
    """Plain compression was seen to spoil the model."""

    def apply(self, work: Work) -> None:
        for node in work.model.get_ops():
            if node.get_type_name() != "Constant" or node.get_element_type() != ov.Type.f32:
                continue
            values = node.get_data()
            fits = values.size >= _SMALLEST_COMPRESSED and 2**-10 <= np.abs(values).max() <= FP16_LARGEST
            if fits and not (work.exact_constants and compute_fingerprint(values) in work.exact_constants):
                restored = ops.convert(ops.constant(values.astype(np.float16)), "f32")
                restored.get_rt_info()["decompression_0"] = ""
                node.output(0).replace(restored.output(0))

    def describe(self) -> str:
        return "keep in FP32 the constants that FP16 would spoil" if self.is_cure else ""


@dataclass(frozen=True)
class KeepFp32(SaveIr):
    fp16: bool = False

    def describe(self) -> str:
        return "keep all weights in FP32"

    def describe_change(self) -> str:
        return "The .bin is twice as large."
