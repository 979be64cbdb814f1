"""Build into the IR what turns an application's wrong input into the right one."""

from __future__ import annotations

from dataclasses import dataclass

from zoodoctor.cures.core.building import take_at, transpose_to
from zoodoctor.cures.core.libraries import np, ops, ov
from zoodoctor.cures.core.plan import Step, Work


@dataclass(frozen=True)
class CorrectPictureInput(Step):
    axes: str
    unscrambles: bool
    """Whether the application reshapes where it should transpose."""
    reverses: bool
    gain: tuple[float, ...]
    offset: tuple[float, ...]

    def apply(self, work: Work) -> None:
        (old,) = work.model.get_parameters()
        rank, is_last = len(old.get_partial_shape()), self.axes == "NHWC"
        new = ops.parameter(old.get_partial_shape(), np.float32, old.get_friendly_name())
        values = new if rank == 4 else ops.unsqueeze(new, 0)
        if self.unscrambles:
            stored, order = ([0, 3, 1, 2], (0, 2, 3, 1)) if is_last else ([0, 2, 3, 1], (0, 3, 1, 2))
            values = transpose_to(ops.reshape(values, take_at(ops.shape_of(values), stored), False), *order)
        if self.reverses:
            values = take_at(values, [2, 1, 0], 3 if is_last else 1)
        gain, offset = (
            np.reshape(part, (-1,) if is_last else (-1, 1, 1)).astype("f") for part in (self.gain, self.offset)
        )
        values = ops.add(ops.multiply(values, gain), offset)
        if old.get_element_type() == ov.Type.u8:
            values = ops.clamp(ops.round(values, "half_to_even"), 0.0, 255.0)
        values = ops.convert(values if rank == 4 else ops.squeeze(values, 0), old.get_element_type())
        new.output(0).get_tensor().set_names(old.output(0).get_names())
        for reader in old.output(0).get_target_inputs():
            reader.replace_source_output(values.output(0))
        work.model = ov.Model(work.model.get_results(), work.model.get_sinks(), [new])
