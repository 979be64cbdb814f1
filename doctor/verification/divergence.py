"""Compares the tensors inside two models, and finds the first operation that goes wrong."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from zoodoctor.cures.core.graphs import strip_calls
from zoodoctor.cures.core.plan import FP16_LARGEST
from zoodoctor.readers.graph import reach
from zoodoctor.workers.arrays import Array, Arrays

from .binding import align_layout
from .result import Divergence
from .runtimes.records import Layer
from .tasks.tensors import measure_relative_error

_MOST_LAYERS = 500
_JUMP = 4
_UNFETCHABLE = ("Placeholder", "Enter", "Switch", "Merge", "NextIteration", "LoopCond", "TensorArray", "TensorList")


@dataclass(frozen=True)
class LayerPairs:
    layers: Mapping[str, Layer]
    """Of the reference, in the order of computation."""
    partners: Mapping[str, str]
    """The IR's name for each that survived the conversion."""

    @property
    def edges(self) -> dict[str, tuple[str, ...]]:
        return {name: layer.inputs for name, layer in self.layers.items()}

    def list_nearest(self, names: Sequence[str]) -> list[str]:
        """Return the last tensors before these that both models have."""
        edges = self.edges
        before = reach(edges, [source for name in names for source in edges[name]], self.partners)
        return [name for name in self.layers if name in before and name in self.partners]


def pair_layers(layers: Sequence[Layer], ir_layers: Sequence[Layer]) -> LayerPairs:
    """A tensor's name says more than a layer's, which the converter hands on when it fuses layers."""

    def simplify(name: str) -> str:
        return strip_calls(name).removesuffix(":0")

    known = {simplify(layer.name): layer for layer in ir_layers}
    known |= {simplify(alias): layer for layer in ir_layers for alias in layer.aliases}
    counts = Counter(simplify(layer.name) for layer in layers)
    partners = {}
    for layer in layers:
        partner = known.get(simplify(layer.name))
        is_usable = counts[simplify(layer.name)] == 1 and not layer.operation.startswith(_UNFETCHABLE)
        if partner and is_usable and partner.operation != "Parameter" and partner.is_float == layer.is_float:
            partners[layer.name] = partner.name
    # Of the tensors that became one layer, only the last is sure to have its value.
    last = {partner: name for name, partner in partners.items()}
    kept = list(last.values())[:: 1 + len(last) // _MOST_LAYERS]
    return LayerPairs({layer.name: layer for layer in layers}, {name: partners[name] for name in kept})


def align_inner(values: Array, expected: Array) -> Array:
    """Inside an IR, channels may come first even where the shape does not show it."""
    values = align_layout(values, expected)
    if values.ndim < 3 or np.moveaxis(values, 1, -1).shape != expected.shape or values.shape != expected.shape:
        return values
    return min(values, np.moveaxis(values, 1, -1), key=lambda form: measure_relative_error(expected, form))


def locate_divergence(pairs: LayerPairs, expected: Arrays, actual: Arrays, noise: float) -> Divergence | None:
    """`noise` is the relative error that rounding alone would give."""
    errors = {}
    for name in pairs.layers:
        if name in expected and expected[name].dtype.kind in "fiub":
            values = align_inner(actual[pairs.partners[name]], expected[name])
            if values.shape == expected[name].shape:
                errors[name] = measure_relative_error(expected[name], values)
    edges = pairs.edges
    before = {name: reach(edges, edges[name], errors) for name in errors}
    readers: dict[str, list[str]] = {name: [] for name in errors}
    for name in errors:
        for source in before[name] & errors.keys():
            readers[source].append(name)
    # A name that the converter misplaced differs too, but nothing after it does.
    wrong = [
        name
        for name, error in errors.items()
        if error > _JUMP * noise and max((errors[reader] for reader in readers[name]), default=1) > noise / _JUMP
    ]
    if not wrong:
        return None
    jumps = [
        name
        for name in wrong
        if errors[name] > _JUMP * (noise + max((errors.get(s, 0) for s in before[name]), default=0))
    ]
    name = (jumps or wrong)[0]
    fused = [
        layer for layer in pairs.layers.values() if layer.name == name or layer.name in before[name] - errors.keys()
    ]
    computing = [layer for layer in fused if layer.operation not in ("Identity", "IdentityN")]
    layer, why = (computing or fused)[-1], ""
    overflows = bool(expected[name].dtype == np.int64 and np.abs(expected[name]).max(initial=0) >= 2**31)
    if clamped := next((one for one in fused if one.largest_weight > FP16_LARGEST), None):
        layer, why = clamped, f"Its weight of about {clamped.largest_weight:.0e} is clamped to {FP16_LARGEST} in FP16."
    elif overflows:
        why = "Its int64 values pass 32 bits, in which OpenVINO computes them."
    elif not jumps:
        why = "No one operation is at fault: small errors accumulate up to here."
    following = tuple(strip_calls(other) for other, sources in edges.items() if layer.name in sources)
    points = tuple((strip_calls(other), error) for other, error in errors.items())
    inputs = tuple(map(strip_calls, layer.inputs))
    return Divergence(strip_calls(layer.name), layer.operation, errors[name], why, inputs, following, points, overflows)
