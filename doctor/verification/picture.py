"""The picture that both runtimes are shown."""

import base64
import io
import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from zoodoctor.base.errors import Refusal
from zoodoctor.readers.files import open_regular

_PREVIEW_SIDE = 512


def load_picture(path: str | None, height: int, width: int) -> Image.Image:
    if path is None:
        return _generated(height, width)
    try:
        with (
            open_regular(Path(path), path) as stream,
            Image.open(stream, formats=("JPEG", "PNG", "BMP", "GIF", "WEBP", "TIFF")) as image,
        ):
            return (
                (ImageOps.exif_transpose(image) or image)
                .convert("RGB")
                .resize((width, height), Image.Resampling.BILINEAR)
            )
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise Refusal(f"{path} cannot be read as a picture.") from None


def _generated(height: int, width: int) -> Image.Image:
    """Shapes in strong colours on grain, so that a detector responds and a change of channel order shows."""
    seeded = random.Random(1)
    grain = bytes(60 + value % 60 for value in seeded.randbytes(height * width * 3))
    image = Image.frombytes("RGB", (width, height), grain)
    pen = ImageDraw.Draw(image)
    for index in range(9):
        left, top = seeded.uniform(0.02, 0.7) * width, seeded.uniform(0.02, 0.7) * height
        box = (left, top, left + seeded.uniform(0.12, 0.35) * width, top + seeded.uniform(0.12, 0.35) * height)
        (pen.ellipse if index % 3 == 2 else pen.rectangle)(box, fill=tuple(seeded.randrange(256) for _ in range(3)))
    return image


def as_data_uri(image: Image.Image) -> str:
    """Drawn afresh, so that none of a photograph's metadata comes along."""
    preview = Image.frombytes("RGB", image.size, image.tobytes())
    preview.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    buffer = io.BytesIO()
    preview.save(buffer, "JPEG", quality=80)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
