"""Makes up inputs that would show a fault: several, in each likely range, and at another batch and size."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from zoodoctor.base.errors import Refusal
from zoodoctor.verification.runtimes.records import Interface, PortSpec
from zoodoctor.workers.arrays import Array

from .pictures import draw_picture, make_picture_input, take_pixels
from .samples import PicturePort, Sample

_MOST_VALUES = 150_000_000
_USUAL_SIDE = 224
_UNKNOWN_RANGES = ("0..1", "0..255", "-1..1")
_WORDS = b"the red cat sat on a blue mat def main ( ) : return 1 ; int x = 2 <div> dog and bird".split()


@dataclass(frozen=True)
class Guess:
    """For what a model leaves open. The first guess that the original accepts is used."""

    length: int = 32
    most_id: int = 1000
    unranked: tuple[int, ...] = (1, -1, -1, 3)


GUESSES = (
    Guess(),
    Guess(most_id=100),
    Guess(most_id=10),
    Guess(most_id=2),
    Guess(2048, 2, (1, -1, -1, 1)),
    Guess(16000, 2, (1, -1)),
    Guess(224, 2, (-1,)),
    Guess(3, 2, (1, 1)),
    Guess(1, 1, ()),
)


@dataclass(frozen=True)
class Generator:
    inputs: tuple[PortSpec, ...]
    picture: PicturePort | None
    preprocessing: str | None
    """None where the range that the model expects is not known."""
    size: tuple[int, int] | None = None
    """The picture size that the model works at."""
    image: Image.Image | None = None
    """The user's own picture, which is fed first."""
    switches: Mapping[str, float] = field(default_factory=dict)
    """Inputs that always get the same value."""
    interface: Interface = field(default_factory=lambda: Interface((), ()))
    guess: Guess = Guess()

    def generate(self) -> Iterator[Sample]:
        takes_floats = any(port.dtype.startswith("float") for port in self.inputs)
        ranges: tuple[str, ...] = (self.preprocessing or "0..255",)
        if self.preprocessing is None and takes_floats:
            ranges = _UNKNOWN_RANGES if self.picture else ("0..1", "-1..1", "-9..9")
        count = 3 if len(ranges) > 1 else 6
        if self.interface.has_state and self.picture is None:  # a fault in the state shows only once that has filled
            count *= 20
        for seed, name in enumerate(name for name in ranges for _ in range(count)):
            yield self.make_sample(seed, name)
        shapes = [port.shape or () for port in self.inputs]
        if any(shape[:1] == (-1,) for shape in shapes):
            yield self.make_sample(20, ranges[0], batch=2)
        if any(-1 in shape[1:] for shape in shapes):
            longer = replace(self.guess, length=self.guess.length * 3 // 2 + 1)
            yield replace(self, guess=longer).make_sample(30, ranges[0], grown=32)

    def make_sample(self, seed: int, preprocessing: str, batch: int = 1, grown: int = 0) -> Sample:
        feed, pixels, picture = {}, None, self.picture
        for number, port in enumerate(self.inputs):
            if port.name in self.switches:
                feed[port.name] = np.asarray(self.switches[port.name], port.dtype)
            elif picture and port is picture.port:
                pixels = self._draw(picture, seed, batch, grown)
                feed[port.name] = make_picture_input(pixels, picture, preprocessing)
            else:
                feed[port.name] = self._make_values(port, np.random.default_rng([seed, number]), preprocessing, batch)
        return Sample(feed, preprocessing, f"generated input {seed}", pixels, is_generated=True)

    def _draw(self, picture: PicturePort, seed: int, batch: int, grown: int) -> Array:
        height, width = self.size or (_USUAL_SIDE, _USUAL_SIDE)
        height = picture.get_size("H", height + grown)
        width = picture.get_size("W", width + 2 * grown)
        batch = picture.get_size("N", batch if "N" in picture.axes else 1)
        _check_size(picture.port, (batch, height, width, 3))
        images = [draw_picture(seed + 100 * index, height, width) for index in range(batch)]
        if self.image and seed % 3 == 0 and (self.preprocessing is None or seed == 0):
            images[0] = self.image
        return np.stack([take_pixels(image, height, width, picture.channels) for image in images])

    def _make_values(self, port: PortSpec, random: np.random.Generator, preprocessing: str, batch: int) -> Array:
        sizes = self.guess.unranked if port.shape is None else port.shape
        is_list = len(sizes) == 1 and len(self.inputs) == 1 and port.dtype != "string"
        first = self.guess.length * batch if is_list else batch
        defaults = [first] + [self.guess.length] * len(sizes)
        shape = [size if size >= 0 else defaults[axis] for axis, size in enumerate(sizes)]
        _check_size(port, shape)
        if port.dtype == "string":
            words = [*self.interface.words, b"unknown"] if self.interface.words else _WORDS
            texts = [b" ".join(random.choice(words, int(random.choice([1, 1, 30])))) for _ in range(math.prod(shape))]
            return np.array(texts, object).reshape(shape)
        if "mask" in port.name.lower() and shape:
            return np.asarray(
                np.broadcast_to(np.arange(shape[-1]) <= random.integers(shape[-1] // 2, shape[-1] + 1), shape),
                port.dtype,
            )
        if port.dtype == "bool":
            return np.asarray(random.random(shape) < 0.5)
        values = _draw_signal(random, shape)
        if port.dtype in ("int8", "uint8", "int16") or port.step:
            limits = np.iinfo(port.dtype)
            return np.asarray(limits.min + values * (limits.max - limits.min), port.dtype)
        if "int" in port.dtype and self.interface.ids:
            return np.asarray(random.choice([*self.interface.ids, 0], shape), port.dtype)
        if "int" in port.dtype:
            most = 2 if re.search("type|segment", port.name) else self.guess.most_id
            return np.asarray(random.integers(0, most, shape), port.dtype)
        low, high = {"0..1": (0, 1), "-9..9": (-9, 9)}.get(preprocessing, (0, 1) if self.picture else (-1, 1))
        return np.asarray(low + values * (high - low), port.dtype)


def _draw_signal(random: np.random.Generator, shape: list[int]) -> Array:
    """Draw values from 0 to 1. Long ones are tones in noise, since plain noise looks the same to a model each time."""
    noise = random.random(shape)
    if noise.size < 256:
        return np.asarray(noise)
    steps = np.arange(noise.size).reshape(shape)
    tones = np.mean([np.sin(steps * rate + rate * 1e3) for rate in np.exp(random.uniform(-5, 0.5, 3))], 0)
    share = random.uniform(0.4, 0.9)
    return np.asarray(share * (tones + 1) / 2 + (1 - share) * noise)


def _check_size(port: PortSpec, shape: tuple[int, ...] | list[int]) -> None:
    if math.prod(shape) > _MOST_VALUES:
        raise Refusal(f"The input {port.name} is past the limit of {_MOST_VALUES:,} values.")
