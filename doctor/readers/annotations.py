"""Labelled pictures as people keep them: Pascal VOC XML, CSV, and COCO JSON."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from .files import File, Kind
from .text import decode

CORNERS = ("xmin", "ymin", "xmax", "ymax")
_CLASS_COLUMNS = ("class", "label", "name", "classname", "class_name")
_PICTURE_COLUMNS = ("filename", "file_name", "image", "image_name", "image_path", "path", "file", "image_id")


@dataclass(frozen=True, slots=True)
class Annotation:
    """One box. Corners are in pixels, x first."""

    name: str
    corners: tuple[float, ...]
    picture_size: tuple[float, float] | None
    line: int | None = None

    @property
    def is_impossible(self) -> bool:
        """Labelling tools differ by a pixel in where they count from."""
        xmin, ymin, xmax, ymax = self.corners
        width, height = self.picture_size or (xmax, ymax)
        return not (-1 <= xmin < xmax <= width + 1 and -1 <= ymin < ymax <= height + 1)


_Entry = tuple[str, Annotation | None]
"""A picture's name, and one of its boxes. A picture may have none."""


def read_annotations(file: File) -> list[Annotation]:
    return [box for _, box in _read_entries(file) if box]


def read_pictures(file: File) -> dict[str, list[Annotation]]:
    """Return the boxes of each picture, under the name that the file gives it."""
    pictures: dict[str, list[Annotation]] = {}
    for name, box in _read_entries(file):
        boxes = pictures.setdefault(name, [])
        if box:
            boxes.append(box)
    return pictures


def _read_entries(file: File) -> Iterator[_Entry]:
    reader = {Kind.COCO: _read_coco, Kind.BOX_TABLE: _read_table}.get(file.kind, _read_voc)
    return reader(file.read(limits.ANNOTATION_BYTES, "an annotation file"))


def _parse_number(text: object, what: str, line: int | None = None) -> float:
    try:
        return float(text)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        problem = f"{str(text)[:40]!r}, not a number" if text else "missing"
        raise Damaged(f"{what} is {problem}", line) from None


def _read_voc(data: bytes) -> Iterator[_Entry]:
    if not data.strip():
        raise Damaged("it is empty", 1)
    if b"<!ENTITY" in data:
        raise Damaged("it declares XML entities, which no labelling tool writes", 1)
    from xml.etree import ElementTree  # late: an export has no annotations

    try:
        root = ElementTree.fromstring(data)
    except ElementTree.ParseError as error:
        raise Damaged(f"its XML is broken ({str(error).partition(':')[0]})", error.position[0]) from None
    except (LookupError, ValueError):
        raise Damaged("its XML declares an encoding that cannot be read", 1) from None
    size = None
    if root.find("size") is not None:
        size = (
            _parse_number(root.findtext("size/width"), "the width"),
            _parse_number(root.findtext("size/height"), "the height"),
        )
    picture = (root.findtext("filename") or "").strip()
    yield picture, None
    for item in root.iterfind("object"):
        if (box := item.find("bndbox")) is not None:
            corners = tuple(_parse_number(box.findtext(corner), f"a box's {corner}") for corner in CORNERS)
            yield picture, Annotation(re.sub(r"\s*\n\s*", "", item.findtext("name") or ""), corners, size)


def _read_table(data: bytes) -> Iterator[_Entry]:
    text = decode(data).text
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        header = [name.strip().lower() for name in next(rows)]
        if not {"xmin", "ymax"} <= {word for name in header for word in re.findall(r"\w+", name)}:
            raise Damaged("its first line is not the header, which scripts that make records expect there", 1)
        named = next((name for name in _CLASS_COLUMNS if name in header), "")
        picture_column = next((name for name in _PICTURE_COLUMNS if name in header), "")
        for cells in rows:
            if any(map(str.strip, cells)):
                row, line = dict(zip(header, cells, strict=False)), rows.line_num
                picture = row.get(picture_column, "").strip()
                if not any(row.get(corner) for corner in CORNERS) and len(cells) == len(header):
                    yield picture, None
                    continue
                corners = tuple(_parse_number(row.get(corner), corner, line) for corner in CORNERS)
                sides = [_parse_number(row.get(side), side, line) for side in ("width", "height") if side in header]
                size = (sides[0], sides[1]) if len(sides) == 2 else None
                yield picture, Annotation(row.get(named, ""), corners, size, line)
    except csv.Error as error:
        raise Damaged(f"it is not valid CSV ({error})", rows.line_num) from None


def _read_coco(data: bytes) -> Iterator[_Entry]:
    try:
        content: Any = json.loads(decode(data).text)
        names = {category["id"]: str(category["name"]) for category in content["categories"]}
        sizes = {p["id"]: (float(p["width"]), float(p["height"])) for p in content["images"] if "width" in p}
        files = {picture["id"]: str(picture.get("file_name", "")) for picture in content["images"]}
        yield from ((name, None) for name in files.values())
        for item in content.get("annotations", ()):
            if item.get("bbox"):
                x, y, width, height = map(float, item["bbox"])
                if item["category_id"] not in names:
                    raise Damaged(f"a box has the category_id {item['category_id']}, which its categories lack")
                box = Annotation(names[item["category_id"]], (x, y, x + width, y + height), sizes.get(item["image_id"]))
                yield files.get(item["image_id"], ""), box
    except json.JSONDecodeError as error:
        raise Damaged(f"its JSON is broken ({error.msg})", error.lineno) from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError, OverflowError) as error:
        raise Damaged(f"it lacks a part of the COCO format ({str(error)[:60]})") from None
