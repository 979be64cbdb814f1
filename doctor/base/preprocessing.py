"""The usual ways to turn RGB pixels into a model's input."""

from dataclasses import dataclass

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Preprocessing:
    """The input is (pixel - mean) / scale, channel by channel."""

    mean: Triple
    scale: Triple
    is_bgr: bool = False

    @property
    def limits(self) -> tuple[float, float]:
        pairs = list(zip(self.mean, self.scale, strict=True))
        return min(-mean / scale for mean, scale in pairs), max((255 - mean) / scale for mean, scale in pairs)

    def is_like(self, other: "Preprocessing") -> bool:
        """Return whether both take black and white to within a few grey levels of each other, in every channel."""
        return all(
            abs((pixel - other.mean[channel]) / other.scale[channel] * self.scale[channel] + self.mean[channel] - pixel)
            < 13
            for channel in range(3)
            for pixel in (0, 255)
        )


PREPROCESSINGS = {
    "0..255": Preprocessing((0, 0, 0), (1, 1, 1)),
    "0..1": Preprocessing((0, 0, 0), (255, 255, 255)),
    "-1..1": Preprocessing((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    "imagenet": Preprocessing((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "caffe": Preprocessing((103.939, 116.779, 123.68), (1, 1, 1), is_bgr=True),
}


def name_range(low: float, high: float) -> str | None:
    """Return the preprocessing whose values span about this range. Real pictures seldom fill all of it."""

    def measure_misfit(name: str) -> float:
        least, most = PREPROCESSINGS[name].limits
        return max(abs(low - least), abs(high - most)) / (most - least)

    best = min(PREPROCESSINGS, key=measure_misfit)
    return best if measure_misfit(best) < 0.25 else None
