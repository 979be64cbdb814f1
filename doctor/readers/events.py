"""The training loss in a TensorBoard event file."""

import struct
from contextlib import suppress

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from . import messages
from .files import File
from .tfrecord import read_records

_TAGS = ("Loss/total_loss", "loss", "Losses/TotalLoss", "TotalLoss")
_LARGEST_EVENT = 4096
"""Larger ones hold pictures, histograms or the graph."""


def read_losses(file: File) -> dict[int, float]:
    """Return the loss at each step. The last event of a run that is still going may be cut short."""
    losses = {}
    with suppress(Damaged):
        for record in read_records(file, limits.GB, _LARGEST_EVENT):
            if record.data and b"oss" in record.data:
                event = messages.parse("Event", record.data)
                for value in (value for value in event.summary.value if value.tag in _TAGS):
                    content = value.tensor.tensor_content
                    listed = struct.unpack("<f", content) if len(content) == 4 else value.tensor.float_val
                    losses[event.step] = listed[0] if listed else value.simple_value
    return losses
