"""The user's own data: a folder of pictures, COCO JSON, a TFRecord file or an .npz. It is read a sample at a time."""

import json
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged, Refusal
from zoodoctor.base.prose import format_list
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.graph import fits_shape
from zoodoctor.readers.sniff import identify
from zoodoctor.readers.tfrecord import read_features, read_records
from zoodoctor.training.pictures import locate_pictures
from zoodoctor.verification.runtimes.records import PortSpec
from zoodoctor.workers.arrays import Array

from .generated import Generator
from .pictures import make_picture_input, read_picture, take_pixels
from .samples import Sample

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff")
_LARGEST_SIDE = 1024
_CORNERS = ("ymin", "xmin", "ymax", "xmax")


class Entry(NamedTuple):
    name: str
    image: Image.Image
    label: int | None = None
    boxes: Array | None = None


@dataclass(frozen=True)
class Dataset:
    path: str
    count: int
    classes: int | None = None
    read_pictures: Callable[[], Iterator[Entry]] | None = None
    """None for arrays, which are fed as they are."""

    def read_samples(self, generator: Generator, preprocessing: str) -> Iterator[Sample]:
        if self.read_pictures is None:
            yield from islice(_read_arrays(self.path, generator.inputs), self.count)
            return
        picture = generator.picture
        if picture is None:
            raise Refusal(f"{self.path} holds pictures, and the model takes none. Give its inputs as an .npz file.")
        others = generator.make_sample(0, preprocessing).feed
        for entry in islice(self.read_pictures(), self.count):
            shrink = max(1, max(entry.image.size) / _LARGEST_SIDE)
            height, width = generator.size or (round(entry.image.height / shrink), round(entry.image.width / shrink))
            height, width = picture.get_size("H", height), picture.get_size("W", width)
            pixels = np.stack([take_pixels(entry.image, height, width, picture.channels)] * picture.get_size("N", 1))
            feed = others | {picture.port.name: make_picture_input(pixels, picture, preprocessing)}
            yield Sample(feed, preprocessing, entry.name, pixels, entry.label, entry.boxes)


def open_dataset(path: str, most: int | None) -> Dataset:
    if Path(path).is_dir():
        dataset = _open_folder(path)
    else:
        file = identify(Path(path), path)
        try:
            if file.kind is Kind.TFRECORD:
                dataset = Dataset(path, sum(1 for _ in read_records(file, 0)), None, lambda: _read_examples(file))
            elif file.kind is Kind.COCO:
                dataset = _open_coco(file)
            elif zipfile.is_zipfile(path):
                dataset = _open_arrays(path)
            else:
                raise Refusal(
                    f"--data {path} is {file.kind.value}: no folder of pictures, COCO JSON, TFRecord or .npz."
                )
        except (Damaged, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise Refusal(f"--data {path} cannot be read: {error}.") from None
    if not dataset.count:
        raise Refusal(f"--data {path} holds no sample.")
    return Dataset(path, min(dataset.count, most or dataset.count), dataset.classes, dataset.read_pictures)


def _list_pictures(folder: Path, pattern: str) -> list[Path]:
    found = (path for path in folder.glob(pattern) if path.suffix.lower() in _SUFFIXES and path.is_file())
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def _open_folder(path: str) -> Dataset:
    root = Path(path)
    folders = sorted(folder for folder in root.iterdir() if folder.is_dir() and not folder.name.startswith((".", "__")))
    classes = [_list_pictures(folder, "**/*") for folder in folders]
    # Classes take turns, so that the first few samples already cover them.
    files: list[tuple[Path, int | None]] = [
        (file, label) for row in zip_longest(*classes) for label, file in enumerate(row) if file
    ]
    if len(classes) < 2 or not files:
        files = [(file, None) for file in _list_pictures(root, "**/*")]

    def read() -> Iterator[Entry]:
        return (Entry(str(file.relative_to(root)), read_picture(str(file)), label) for file, label in files)

    return Dataset(path, len(files), len(classes) if files and files[0][1] is not None else None, read)


def _open_coco(file: File) -> Dataset:
    content = json.loads(file.read(limits.ANNOTATION_BYTES, "an annotation file"))
    names = {image["id"]: image["file_name"] for image in content["images"]}
    boxes: dict[object, list[list[float]]] = {key: [] for key in names}
    for box in content["annotations"]:
        left, top, width, height = box["bbox"]
        if not box.get("iscrowd"):
            boxes[box["image_id"]].append([top, left, top + height, left + width, box["category_id"]])
    places = locate_pictures(file.path, list(names.values()))

    def read() -> Iterator[Entry]:
        for key, name in names.items():
            image = read_picture(str(places[name]))
            yield Entry(name, image, None, np.reshape(boxes[key], (-1, 5)) / (*image.size[::-1], *image.size[::-1], 1))

    return Dataset(file.display_path, len(names), None, read)


def _read_examples(file: File) -> Iterator[Entry]:
    try:
        for record in read_records(file, file.size):
            features, name = read_features(record.data or b""), f"record {record.number}"
            encoded = features.get("image/encoded") or features.get("image") or [b""]
            labels = features.get("image/class/label") or features.get("label") or [None]
            columns = [features.get(f"image/object/bbox/{corner}") for corner in _CORNERS]
            boxes = (
                None if None in columns else np.array([*columns, features.get("image/object/class/label", [])], float).T
            )
            yield Entry(name, read_picture(encoded[0], f"{name} of {file.display_path}"), labels[0], boxes)
    except (Damaged, ValueError) as error:
        raise Refusal(f"--data {file.display_path} cannot be read: {error}.") from None


class _Column:
    """One array of an .npz, read row by row."""

    def __init__(self, stream: IO[bytes]) -> None:
        major, _ = np.lib.format.read_magic(stream)
        read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
        self.shape, is_fortran, self._dtype = read_header(stream)
        if self._dtype.hasobject or not self.shape:
            raise ValueError("it holds Python objects, which are never loaded, or an array without samples")
        self._stream = stream
        self._rows = (
            iter(np.frombuffer(stream.read(), self._dtype).reshape(self.shape, order="F")) if is_fortran else None
        )

    def read_row(self) -> Array:
        if self._rows is not None:
            return np.asarray(next(self._rows))
        data = self._stream.read(math.prod(self.shape[1:]) * self._dtype.itemsize)
        return np.frombuffer(data, self._dtype).reshape(self.shape[1:])


def _open_columns(path: str, cleanup: ExitStack) -> dict[str, _Column]:
    archive = cleanup.enter_context(zipfile.ZipFile(path))
    return {
        name.removesuffix(".npy"): _Column(cleanup.enter_context(archive.open(name))) for name in archive.namelist()
    }


def _open_arrays(path: str) -> Dataset:
    with ExitStack() as cleanup:
        columns = _open_columns(path, cleanup)
        counts = {column.shape[0] for column in columns.values()}
        if len(counts) != 1:
            raise ValueError("its arrays differ in their number of samples")
        labels = [_read_label(columns["labels"].read_row()) for _ in range(min(counts))] if "labels" in columns else []
    return Dataset(path, counts.pop(), max(labels) + 1 if labels else None)


def _read_label(row: Array) -> int:
    return int(row.argmax() if row.size > 1 else row.item())


def _read_arrays(path: str, inputs: tuple[PortSpec, ...]) -> Iterator[Sample]:
    with ExitStack() as cleanup:
        columns = _open_columns(path, cleanup)
        labels = columns.pop("labels", None)
        keys = {
            port: next((key for key in columns if key in (name.removesuffix(":0") for name in port.names)), None)
            for port in inputs
        }
        if len(columns) == len(inputs) == 1:
            keys = {inputs[0]: next(iter(columns))}
        if None in keys.values():
            raise Refusal(
                f"{path} has {format_list(columns)}, and the model takes {format_list(port.name for port in inputs)}."
            )
        for number in range(next(iter(columns.values())).shape[0]):
            feed = {port.name: _fit_row(columns[str(key)].read_row(), port, path) for port, key in keys.items()}
            yield Sample(feed, "as given", f"sample {number}", None, _read_label(labels.read_row()) if labels else None)


def _fit_row(row: Array, port: PortSpec, path: str) -> Array:
    if port.shape is None or len(port.shape) == row.ndim + 1:
        row = np.stack([row] * max(1, port.shape[0] if port.shape else 1))
    if port.shape is not None and not fits_shape(port.shape, row.shape):
        raise Refusal(f"A sample of {path} has the shape {list(row.shape)}, and {port.name} takes {list(port.shape)}.")
    return row if port.dtype == "string" else row.astype(port.dtype)
