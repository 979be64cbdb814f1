"""The range of values that a model expects for a picture, where the model itself shows it."""

import struct
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from zoodoctor.base.preprocessing import name_range
from zoodoctor.readers.graph import Node
from zoodoctor.readers.ir import Ir, Layer, read_floats
from zoodoctor.readers.sniff import identify

from .formats.ir import IrModel
from .formats.keras import KerasModel
from .formats.tflite import TfliteModel
from .graph_model import GraphModel
from .model import Model

_KEEPING_VALUES = (
    "Cast",
    "Convert",
    "Identity",
    "Resize",
    "Interpolate",
    "Transpose",
    "ExpandDims",
    "Reshape",
    "Gather",
)
_PIXEL_DIVISORS = (255, 256, 127.5, 128)


class InputRange(NamedTuple):
    name: str
    evidence: str


def find_input_range(model: Model) -> InputRange | None:
    if isinstance(model, TfliteModel) and model.content and model.content.normalization:
        mean, deviation = model.content.normalization
        name = name_range(-mean / deviation, (255 - mean) / deviation)
        return (
            InputRange(name, f"its metadata gives the mean {mean:g} and the deviation {deviation:g}") if name else None
        )
    if isinstance(model, KerasModel) and model.content:
        scales = [layer.config.get("scale") for layer in model.content.layers[:6] if layer.kind == "Rescaling"]
        is_scaled = any(isinstance(scale, float) and _scales_pixels("Mul", [scale]) for scale in scales)
        return InputRange("0..255", "it has a Rescaling layer") if is_scaled else None
    found = None
    if isinstance(model, GraphModel) and model.served:
        graph = model.served.graph
        found = _find_scaling(
            graph.nodes, [node.name for node in graph.placeholders], lambda name: _read_floats(graph.nodes, name)
        )
    elif isinstance(model, IrModel) and (ir := model.content):
        layers = {layer.name: layer for layer in ir.layers if not layer.is_in_body}
        nodes = {
            name: Node(name, layer.type, tuple(source.name for source in layer.sources.values()))
            for name, layer in layers.items()
        }
        found = _find_scaling(
            nodes, [layer.name for layer in ir.inputs], lambda name: read_floats(layers[name], model.path)
        )
    return InputRange("0..255", f"it scales the pixels itself, in {found}") if found else None


def _find_scaling(nodes: Mapping[str, Node], inputs: list[str], read: Callable[[str], Sequence[float]]) -> str | None:
    """Return the first arithmetic on the input, if it is one that makes sense only for raw pixels."""
    raw = set(inputs)
    for _ in range(6):
        readers = [node for node in nodes.values() if node.name not in raw and raw.intersection(node.inputs[:2])]
        for node in readers:
            if any(_scales_pixels(node.op, read(name)) for name in node.inputs if name not in raw and name in nodes):
                return node.name
        raw.update(node.name for node in readers if node.op.startswith(_KEEPING_VALUES))
    return None


def _scales_pixels(operation: str, values: Sequence[float]) -> bool:
    if not values or not all(values):
        return False
    if operation in ("Sub", "Subtract", "Add", "AddV2", "BiasAdd"):
        sign = 1 if operation.startswith("Sub") else -1
        return all(100 < sign * value < 130 for value in values)
    divisors = [1 / value for value in values] if operation.startswith("Mul") else values
    is_division = operation.startswith(("Mul", "RealDiv", "Div"))
    return is_division and any(abs(divisors[0] / usual - 1) < 0.002 for usual in _PIXEL_DIVISORS)


def _read_floats(nodes: Mapping[str, Node], name: str) -> Sequence[float]:
    node = nodes[name]
    if node.op in ("Identity", "Cast") and node.inputs:
        node = nodes.get(node.inputs[0], node)
    if node.op != "Const" or node.dtype != "float32" or node.elements > 3:
        return ()
    tensor = node.attr("value").tensor
    content = tensor.tensor_content
    return struct.unpack(f"<{len(content) // 4}f", content[: len(content) // 4 * 4]) or tuple(tensor.float_val)


def read_calibrated_range(xml: Path) -> tuple[float, float] | None:
    model = IrModel(identify(xml, str(xml)))
    return find_calibrated_range(model.content, xml) if model.content else None


def find_calibrated_range(ir: Ir, xml: Path) -> tuple[float, float] | None:
    """Return the least and the largest input that an INT8 IR can tell apart."""

    def is_input(layer: Layer | None) -> bool:
        while layer and layer.type in ("Transpose", "Convert", "Reshape", "Interpolate", "Pad"):
            layer = layer.sources.get("0")
        return layer is not None and layer.type == "Parameter"

    for layer in ir.layers:
        if layer.type == "FakeQuantize" and {"0", "1", "2"} <= layer.sources.keys() and is_input(layer.sources["0"]):
            lows, highs = (read_floats(layer.sources[port], xml) for port in "12")
            if lows and highs:
                return min(lows), max(highs)
    return None
