"""An IR without its weights: its layers and their wiring, and of its constants only the small lists of integers."""

import lzma
import re
import struct
from pathlib import Path
from xml.etree import ElementTree

from zoodoctor.base.errors import Refusal
from zoodoctor.readers.files import open_regular

_LARGEST_KEPT_BYTES = 64
"""Eight 64-bit integers: a shape, or a list of axes."""
_FILLERS = {"f32": struct.pack("<f", 0.01), "f16": struct.pack("<e", 0.01)}
_STRUCTURE = re.compile(r"net|layers?|data|input|output|port|dim|edges?|back_edges|\w*(body|port_map)")
"""The XML tags that are kept."""


def strip_ir(xml: Path) -> dict[str, bytes]:
    try:
        root = ElementTree.parse(xml).getroot()
        weights = bytearray()
        with open_regular(xml.with_suffix(".bin"), str(xml.with_suffix(".bin"))) as stream:
            for data in (data for data in root.iter("data") if data.get("offset") and data.get("size")):
                kind = data.get("element_type", "")
                offset = int(data.attrib["offset"])
                size = int(data.attrib["size"])
                stream.seek(offset)
                stored, filler = stream.read(size), _FILLERS.get(kind, b"\0")
                is_structural = kind in ("i32", "i64", "boolean") and size <= _LARGEST_KEPT_BYTES
                data.set("offset", str(len(weights)))
                weights += stored if is_structural else filler * (len(stored) // len(filler))
    except (ElementTree.ParseError, ValueError) as error:
        raise Refusal(f"No reproducer can be made of {xml.name}: {error}.") from None
    # The rest holds the converter's arguments, with their paths, and whatever the author added, such as labels.
    for element in root.iter():
        element[:] = [child for child in element if _STRUCTURE.fullmatch(child.tag)]
    root.set("name", "model")
    return {"model.xml": ElementTree.tostring(root), "model.bin.xz": lzma.compress(weights, preset=1)}
