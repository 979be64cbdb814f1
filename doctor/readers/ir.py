"""The XML of an OpenVINO IR."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from .files import File


@dataclass(frozen=True)
class Layer:
    name: str
    type: str
    opset: int
    line: int


@dataclass
class Ir:
    version: int = 0
    version_line: int = 1
    converter: str = ""
    layers: list[Layer] = field(default_factory=list)
    weights_size: int = 0
    """How long the .bin must be."""

    @property
    def inputs(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.type in ("Input", "Parameter")]


def _number(text: str) -> int:
    digits = re.search(r"[0-9]{1,18}", text)
    return int(digits[0]) if digits else 0


def read_ir(file: File) -> Ir:
    limits.hold_size(file.shown, file.size, limits.IR_BYTES, "an IR")
    ir, parser = Ir(), expat.ParserCreate()
    open_tags: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        open_tags.append(tag)
        limits.hold_count(file.shown, len(open_tags), limits.NESTING, "levels of nesting")
        version, line = attributes.get("version", ""), parser.CurrentLineNumber
        if open_tags == ["net"]:
            ir.version, ir.version_line = _number(version), line
        elif open_tags == ["net", "layers", "layer"]:
            opset = _number(version) if version.startswith("opset") else 0
            ir.layers.append(Layer(attributes.get("name", ""), attributes.get("type", ""), opset, line))
        elif tag in ("MO_version", "Runtime_version"):
            ir.converter = ir.converter or attributes.get("value", "")
        elif attributes.get("offset", "").isdigit() and "size" in attributes:
            ir.weights_size = max(ir.weights_size, _number(attributes["offset"]) + _number(attributes["size"]))

    def refuse_entities(*_: object) -> None:
        raise Damaged("it declares XML entities, which no converter writes", parser.CurrentLineNumber)

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: open_tags.pop()
    parser.EntityDeclHandler = refuse_entities
    try:
        with file.open() as stream:
            parser.ParseFile(stream)
    except expat.ExpatError as error:
        raise Damaged(f"its XML is broken ({expat.ErrorString(error.code)})", error.lineno) from None
    except (LookupError, ValueError):
        raise Damaged("its XML declares an encoding that cannot be read", 1) from None
    if not ir.layers or not ir.version:
        raise Damaged("it has no layers or no version", 1)
    return ir
