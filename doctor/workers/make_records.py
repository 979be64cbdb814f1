"""Write a TFRecord file for the Object Detection API: python make_records.py ANNOTATIONS LABEL_MAP OUTPUT

ANNOTATIONS is a folder of Pascal VOC files, a CSV file or a COCO file. The pictures lie in its folder, or below.
"""

from __future__ import annotations

import csv
import json
import re
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import tensorflow as tf
from PIL import Image

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def _boxes(source: Path) -> dict[str, list[Any]]:
    """For each picture's name, the class and the corners of each box."""
    found: dict[str, list[Any]] = {}
    if source.is_dir():
        for path in sorted(source.glob("*.xml")):
            root = ElementTree.parse(path).getroot()
            boxes = [[o.findtext("name"), *(o.findtext(f"bndbox/{c}") for c in _CORNERS)] for o in root.iter("object")]
            beside = [path.with_suffix(end).name for end in (".jpg", ".jpeg", ".png") if path.with_suffix(end).exists()]
            found[beside[0] if beside else root.findtext("filename") or ""] = boxes
    elif source.suffix == ".json":
        content = json.loads(source.read_bytes())
        names, pictures = ({one["id"]: one for one in content[key]} for key in ("categories", "images"))
        for item in content["annotations"]:
            x, y, width, height = item["bbox"]
            box = [names[item["category_id"]]["name"], x, y, x + width, y + height]
            found.setdefault(pictures[item["image_id"]]["file_name"], []).append(box)
    else:
        for row in csv.DictReader(source.read_text(encoding="utf-8-sig").splitlines()):
            found.setdefault(row["filename"], []).append([row["class"], *(row[corner] for corner in _CORNERS)])
    return found


def _example(picture: Path, boxes: list[Any], ids: dict[str, int]) -> Any:
    example, image = tf.train.Example(), Image.open(picture)
    feature = example.features.feature
    feature["image/encoded"].bytes_list.value.append(picture.read_bytes())
    for key, text in (("filename", picture.name), ("source_id", picture.name), ("format", str(image.format).lower())):
        feature[f"image/{key}"].bytes_list.value.append(text.encode())
    feature["image/width"].int64_list.value.append(image.width)
    feature["image/height"].int64_list.value.append(image.height)
    for name, *corners in boxes:
        if name not in ids:
            sys.exit(f"{picture.name} has the class {name!r}, which the label map lacks.")
        feature["image/object/class/text"].bytes_list.value.append(name.encode())
        feature["image/object/class/label"].int64_list.value.append(ids[name])
        for index, corner in enumerate(_CORNERS):
            feature[f"image/object/bbox/{corner}"].float_list.value.append(
                float(corners[index]) / image.size[index % 2]
            )
    return example


def main(annotations: str, label_map: str, output: str) -> None:
    source, items = Path(annotations), re.split(r"\bitem\b", Path(label_map).read_text(encoding="utf-8"))
    ids = {
        name: int(n)
        for item in items
        for n in re.findall(r"\bid:\s*(\d+)", item)
        for _, name in re.findall(r"name:\s*(['\"])(.*?)\1", item)
    }
    near = source if source.is_dir() else source.parent
    pictures = {path.name: path for folder in (near.parent, near) for path in folder.rglob("*.*")}
    examples = []
    for name, boxes in _boxes(source).items():
        picture = pictures.get(Path(name).name) or sys.exit(f"The picture {name} is not under {near.parent}.")
        examples.append((picture, boxes))
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(f"{output}.partial") as writer:
        for picture, boxes in examples:
            writer.write(_example(picture, boxes, ids).SerializeToString())
    Path(f"{output}.partial").replace(output)
    print(f"Wrote {len(examples)} examples to {output}")


if __name__ == "__main__":
    main(*sys.argv[1:])
