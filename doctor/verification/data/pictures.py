"""Reading, drawing and encoding pictures."""

import base64
import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from zoodoctor.base.errors import Refusal
from zoodoctor.readers.files import open_regular
from zoodoctor.workers.arrays import Array

from .samples import PicturePort, arrange, preprocess

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF")


def read_picture(source: str | bytes, name: str = "") -> Image.Image:
    try:
        stream = io.BytesIO(source) if isinstance(source, bytes) else open_regular(Path(source), source)
        with stream, Image.open(stream, formats=_FORMATS) as image:
            return (ImageOps.exif_transpose(image) or image).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Refusal(f"{name or str(source)} cannot be read as a picture.") from None


def draw_picture(seed: int, height: int, width: int) -> Image.Image:
    """Draw shapes in strong colours on grain, so that a detector responds and a change of channel order shows."""
    random = np.random.default_rng(seed)
    ground = Image.fromarray(random.integers(30, 130, (3, 3, 3), np.uint8)).resize(
        (width, height), Image.Resampling.BILINEAR
    )
    image = Image.fromarray(np.asarray(ground) + random.integers(0, 40, (height, width, 3), np.uint8))
    pen = ImageDraw.Draw(image)
    for index in range((9, 2, 5)[seed % 3]):
        corner = random.uniform(0.02, 0.65, 2)
        box = (
            np.concatenate([corner, corner + random.uniform(0.15, 0.4, 2)]) * (width, height, width, height)
        ).tolist()
        draw = pen.ellipse if (index + seed) % 3 == 2 else pen.rectangle
        draw(box, fill=tuple(random.integers(0, 256, 3).tolist()))
    return image


def take_pixels(image: Image.Image, height: int, width: int, channels: int) -> Array:
    resized = image.convert("L" if channels == 1 else "RGB").resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(resized).reshape(height, width, channels)


def make_picture_input(pixels: Array, picture: PicturePort, preprocessing: str) -> Array:
    if picture.axes:
        return arrange(preprocess(pixels, preprocessing, picture.port.dtype), picture.axes)
    encoded = io.BytesIO()
    Image.fromarray(pixels[0]).save(encoded, "PNG")
    return np.full([abs(size) for size in picture.port.shape or ()], encoded.getvalue(), object)


def encode_preview(pixels: Array, side: int = 512) -> str:
    """Return a data URI. It is made from the pixels, so that none of a photograph's metadata comes along."""
    preview = Image.fromarray(np.repeat(pixels, 3 // pixels.shape[-1], -1))
    buffer = io.BytesIO()
    preview.thumbnail((side, side))
    preview.save(buffer, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
