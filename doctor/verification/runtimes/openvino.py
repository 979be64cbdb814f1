"""Runs an IR. The worker may be the Python of an older runtime, from OpenVINO 2022.1 and Python 3.7 on."""

from __future__ import annotations

import importlib
import importlib.util
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from zoodoctor.cures.core.libraries import ops, ov
from zoodoctor.cures.precise_layers import label_layers
from zoodoctor.workers.arrays import Arrays

from .calls import run_calls
from .records import Interface, IrLayer, PortSpec, RunReport

_TYPES = {"boolean": "bool", "bf16": "bfloat16", "f": "float", "i": "int", "u": "uint"}
_REARRANGING = ("Convert", "Transpose", "Multiply", "Divide", "Add", "Subtract", "Interpolate")


@dataclass(frozen=True)
class Target:
    device: str = "CPU"
    precision: str | None = "f32"
    """The precision to compute in. None leaves it to the device."""
    is_simulated: bool = False


@lru_cache(1)
def open_core() -> ov.Core:
    api = importlib.import_module("openvino")
    if importlib.util.find_spec("openvino_tokenizers"):
        importlib.import_module("openvino_tokenizers")
    core: ov.Core = (api if hasattr(api, "Core") else importlib.import_module("openvino.runtime")).Core()
    return core


@dataclass(frozen=True)
class ListDevices:
    def run(self) -> list[str]:
        return list(open_core().available_devices)


@dataclass(frozen=True)
class DescribeIr:
    xml: str

    def run(self) -> Interface:
        model = open_core().read_model(self.xml)
        nodes = model.get_ops()
        constants = {
            node.get_output_element_type(0).get_type_name() for node in nodes if node.get_type_name() == "Constant"
        }
        return Interface(
            tuple(_describe_port(port) for port in model.inputs),
            tuple(_describe_port(port) for port in model.outputs),
            is_quantized=any(node.get_type_name() == "FakeQuantize" for node in nodes)
            or bool(constants & {"i8", "i4", "u4"}),
            has_fp16_weights="f16" in constants,
            reverses_channels=_is_marked_reversed(model) or any(_reverses(port) for port in model.inputs),
            dynamic_layers=tuple(sorted({node.get_type_name() for node in nodes if _frees_a_size(node)})),
        )


def _frees_a_size(node: ov.Node) -> bool:
    has_fixed_inputs = all(port.get_partial_shape().is_static for port in node.inputs())
    return has_fixed_inputs and any(port.get_partial_shape().is_dynamic for port in node.outputs())


def _describe_port(port: ov.Output) -> PortSpec:
    names = [*sorted(port.get_names(), key=lambda name: (len(name), name)), port.get_node().get_friendly_name()]
    kind, shape = port.get_element_type().get_type_name(), port.get_partial_shape()
    dtype = _TYPES[kind[0]] + kind[1:] if kind[1:].isdigit() else _TYPES.get(kind, kind)
    sizes = tuple(size.get_length() if size.is_static else -1 for size in shape) if shape.rank.is_static else None
    return PortSpec(tuple(names), dtype, sizes)


def _is_marked_reversed(model: ov.Model) -> bool:
    key = ["conversion_parameters", "reverse_input_channels"]
    return bool(
        hasattr(model, "has_rt_info") and model.has_rt_info(key) and model.get_rt_info(key).astype(str) == "True"
    )


def _reverses(port: ov.Output) -> bool:
    """Return whether the IR may be meant for another channel order.

    OpenVINO's preprocessing folds a reversal into the first weights, and leaves only the layout that it had to be told.
    """
    if port.get_node().get_type_name() == "Parameter" and not port.get_node().get_layout().empty:
        return True
    readers = [reader.get_node() for reader in port.get_target_inputs()]
    return any(
        node.get_type_name() in ("Gather", "Split", "Reverse")
        or (node.get_type_name() in _REARRANGING and _reverses(node.output(0)))
        for node in readers
    )


@dataclass(frozen=True)
class ListIrLayers:
    xml: str

    def run(self) -> list[IrLayer]:
        """Return the layers that depend on the input's values, in the order of computation."""
        layers: dict[str, IrLayer] = {}
        model = open_core().read_model(self.xml)
        labels = label_layers(model)
        for node in model.get_ordered_ops():
            name, kind = node.get_friendly_name(), node.get_type_name()
            sources = (source.get_node().get_friendly_name() for source in node.input_values())
            inputs = tuple(source for source in sources if source in layers)
            if kind in ("Parameter", "ReadValue") or (inputs and kind not in ("ShapeOf", "Result", "Assign")):
                element = node.get_output_element_type(0)
                is_number = element.is_real() or element.is_integral()
                layers[name] = IrLayer(
                    name, kind, inputs, (labels[node.get_name()],), element.is_real(), can_be_read=is_number
                )
        return list(layers.values())


@dataclass(frozen=True)
class RunIr:
    """Inputs and outputs are named by their positions. With `layers`, those are saved in place of the outputs."""

    xml: str
    feeds: str
    results: str
    target: Target = Target()
    layers: tuple[str, ...] = ()
    digests: bool = False

    def run(self) -> RunReport:
        compiled = _compile(self.xml, self.target, self.layers)
        request = compiled.create_infer_request()
        names = self.layers or tuple(str(index) for index in range(len(compiled.outputs)))

        def call(feed: Arrays) -> Arrays:
            results = request.infer({int(key): x.astype(str) if x.dtype.kind == "S" else x for key, x in feed.items()})
            return {name: np.array(results[compiled.output(index)]) for index, name in enumerate(names)}

        return replace(run_calls(call, self.feeds, self.results, self.digests), precision=_read_precision(compiled))


def _read_precision(compiled: ov.CompiledModel) -> str:
    """A device that lacks the precision that it was asked for takes another without a word."""
    try:
        return str(compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name())
    except (RuntimeError, AttributeError, TypeError):
        return "unknown"


@lru_cache(3)
def _compile(xml: str, target: Target, layers: tuple[str, ...]) -> ov.CompiledModel:
    model = open_core().read_model(xml)
    if layers:
        nodes = {node.get_friendly_name(): node for node in model.get_ops()}
        model = ov.Model(
            [ops.result(nodes[name].output(0)) for name in layers], model.get_sinks(), model.get_parameters()
        )
    if target.is_simulated:
        from .rounding import simulate_precision

        simulate_precision(model, target.precision or "f16")
        target = Target()
    settings = {"INFERENCE_PRECISION_HINT": target.precision} if target.precision else {}
    if target == Target() and "DYNAMIC_QUANTIZATION_GROUP_SIZE" in open_core().get_property(
        "CPU", "SUPPORTED_PROPERTIES"
    ):
        settings["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = "0"  # or compressed weights would round the activations too
    return open_core().compile_model(model, target.device, settings)
