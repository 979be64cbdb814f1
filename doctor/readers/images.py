"""Encoded pictures, as TensorFlow's decoders take them."""

import io
import warnings

from zoodoctor.base.errors import Damaged

_TENSORFLOW_FORMATS = ("JPEG", "MPO", "PNG", "GIF", "BMP")


def read_image_size(data: bytes) -> tuple[int, int] | None:
    """Decode the picture, and return its width and height. None means that it is too large to try."""
    from PIL import Image, UnidentifiedImageError

    if not data:
        raise Damaged("is empty")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(io.BytesIO(data), formats=("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF")) as image:
                size = image.size
                if image.format not in _TENSORFLOW_FORMATS:
                    raise Damaged(f"is {image.format}, and the trainer decodes only JPEG, PNG, GIF and BMP")
                image.draft(None, (1, 1))  # JPEG then decodes at an eighth of its size, and still reads every byte
                image.load()
                return size
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        return None
    except UnidentifiedImageError:
        raise Damaged("is not a JPEG, PNG, GIF or BMP picture") from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, TypeError):
        raise Damaged("is cut short or damaged, and cannot be decoded") from None
