"""The range of values that a model expects for a picture, where the model itself shows it."""

import struct
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from zoodoctor.readers.graph import Graph, Node
from zoodoctor.readers.ir import Ir, Layer, read_floats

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


def find_range_in_graph(graph: Graph) -> InputRange | None:
    inputs = [node.name for node in graph.placeholders]
    return _find_scaling(graph.nodes, inputs, lambda name: _read_floats(graph.nodes, name))


def find_range_in_ir(ir: Ir, xml: Path) -> InputRange | None:
    layers = {layer.name: layer for layer in ir.layers if not layer.is_in_body}
    nodes = {
        name: Node(name, layer.type, tuple(source.name for source in layer.sources.values()))
        for name, layer in layers.items()
    }
    return _find_scaling(nodes, [layer.name for layer in ir.inputs], lambda name: read_floats(layers[name], xml))


def _find_scaling(
    nodes: Mapping[str, Node], inputs: list[str], read: Callable[[str], Sequence[float]]
) -> InputRange | None:
    """Look for arithmetic on the input that makes sense only for raw pixels."""
    raw = set(inputs)
    for _ in range(6):
        readers = [node for node in nodes.values() if node.name not in raw and raw.intersection(node.inputs[:2])]
        for node in readers:
            if any(scales_pixels(node.op, read(name)) for name in node.inputs if name not in raw and name in nodes):
                return InputRange("0..255", f"it scales the pixels itself, in {node.name}")
        raw.update(node.name for node in readers if node.op.startswith(_KEEPING_VALUES))
    return None


def scales_pixels(operation: str, values: Sequence[float]) -> bool:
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
    tensor = node.get_attribute("value").tensor
    content = tensor.tensor_content
    return struct.unpack(f"<{len(content) // 4}f", content[: len(content) // 4 * 4]) or tuple(tensor.float_val)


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
