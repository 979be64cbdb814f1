"""One input of a comparison, and how a picture becomes one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from zoodoctor.base.preprocessing import PREPROCESSINGS
from zoodoctor.verification.runtimes.records import PortSpec
from zoodoctor.workers.arrays import Array, Arrays

_SMALLEST_PICTURE = 8


@dataclass(frozen=True)
class Sample:
    feed: Arrays
    """As the original takes it."""
    preprocessing: str
    """The range of its values."""
    name: str = ""
    pixels: Array | None = None
    """The RGB or grey pictures behind the feed, as [batch, height, width, channels]."""
    label: int | None = None
    boxes: Array | None = None
    """The true ymin, xmin, ymax, xmax and class of each object."""
    is_generated: bool = False


class PicturePort(NamedTuple):
    port: PortSpec
    axes: str
    """Such as NHWC. Empty where it takes an encoded picture."""

    @property
    def channels(self) -> int:
        return self.get_size("C", 1 if self.axes == "NHW" else 3)

    def get_size(self, axis: str, default: int) -> int:
        shape = self.port.shape or ()
        size = shape[self.axes.index(axis)] if axis in self.axes and shape else -1
        return size if size > 0 else default


def find_picture_port(inputs: tuple[PortSpec, ...], decodes: bool = False) -> PicturePort | None:
    for port in inputs:
        shape = port.shape or ()
        if port.dtype == "string" and decodes:
            return PicturePort(port, "")
        if not port.dtype.startswith(("float", "uint8", "int8")):
            continue
        for axes in ("NHWC", "NCHW", "HWC", "NHW"):
            sizes = dict(zip(axes, shape, strict=False))
            is_large = all(not 0 <= sizes.get(axis, 0) < _SMALLEST_PICTURE for axis in "HW")
            is_square = axes != "NHW" or sizes.get("H") == sizes.get("W", 0) > 0
            channels = (3,) if axes == "HWC" else (1, 3)
            if len(axes) == len(shape) and is_large and is_square and sizes.get("C", 1) in channels:
                return PicturePort(port, axes)
    return None


def preprocess(pixels: Array, name: str, dtype: str = "float32") -> Array:
    """Integer inputs take the pixels as they are, shifted into their range."""
    if dtype in ("uint8", "int8"):
        return (pixels.astype(np.int16) - (128 if dtype == "int8" else 0)).astype(dtype)
    steps, channels = PREPROCESSINGS[name], pixels.shape[-1]
    ordered = pixels[..., ::-1] if steps.is_bgr else pixels
    return np.asarray(
        (ordered - np.array(steps.mean[:channels], np.float32)) / np.array(steps.scale[:channels], np.float32), dtype
    )


def arrange(values: Array, axes: str) -> Array:
    """Take an NHWC batch to these axes."""
    if axes == "NCHW":
        return np.ascontiguousarray(values.transpose(0, 3, 1, 2))
    if axes == "HWC":
        return np.asarray(values[0])
    return values[..., 0] if axes == "NHW" else values
