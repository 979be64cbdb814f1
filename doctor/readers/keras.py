"""What a .keras or HDF5 file says about its model. Bytecode is looked at, never unmarshalled."""

import base64
import json
import mmap
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from .files import File, Kind
from .graph import Shape

Versions = tuple[tuple[int, int], tuple[int, int]]
# By the number of integers that open a marshalled code object: 3.8 added one, and 3.11 dropped another.
_OLDEST: Versions = ((2, 7), (2, 7))
_BEFORE_3_8: Versions = ((3, 0), (3, 7))
_BEFORE_3_11: Versions = ((3, 8), (3, 10))
_FROM_3_11: Versions = ((3, 11), (3, 99))
_OPENING_OPCODES = (151, 149, 128)
"""RESUME, by version."""
_MAKE_CELL = (135, 94, 97)
"""It comes before RESUME in a function that has a comprehension or a closure."""
_RUNNING_CODE = frozenset({"Lambda", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer"})
_GONE_FROM_KERAS_3 = re.compile(r"TFOpLambda|SlicingOpLambda|TensorFlowOpLayer|LocallyConnected\dD|ThresholdedReLU")
_KERAS_LAYERS = re.compile(
    r"\w+[123]D(Transpose)?|\w*(Normalization|Dropout|Attention|ReLU|RNN|LSTM|GRU|OpLayer|OpLambda|Lookup|Crop|Dense)"
    r"|Random\w+|InputLayer|Sequential|Functional|Model|Lambda|Activation|Softmax|ELU|Flatten|Reshape|Permute|Masking"
    r"|Add|Subtract|Multiply|Average|Maximum|Minimum|Concatenate|Dot|Embedding|Bidirectional|TimeDistributed|Identity"
    r"|RepeatVector|Rescaling|Resizing|GaussianNoise|ActivityRegularization|TextVectorization|CategoryEncoding"
)


class LambdaLayer(NamedTuple):
    name: str
    pythons: Versions | None
    """The first and last Python that write this layout of bytecode."""


class KerasLayer(NamedTuple):
    name: str
    kind: str
    config: dict[str, Any]
    is_built_in: bool
    """The file says so, as Keras 3 does."""


class KerasFile(NamedTuple):
    has_architecture: bool
    layer_classes: tuple[str, ...] = ()
    lambdas: tuple[LambdaLayer, ...] = ()
    layers: tuple[KerasLayer, ...] = ()
    inputs: tuple[tuple[str, str, Shape], ...] = ()
    """Name, type and shape, in the model's own order."""
    outputs: tuple[str, ...] = ()
    foreign: tuple[str, ...] = ()
    """Classes and functions that the file itself marks as no part of Keras."""
    is_keras_2: bool = False

    @property
    def custom_layers(self) -> list[str]:
        unmarked = (layer.kind for layer in self.layers if not layer.is_built_in)
        return list(dict.fromkeys([*self.foreign, *(kind for kind in unmarked if not _KERAS_LAYERS.fullmatch(kind))]))

    @property
    def holds_code(self) -> bool:
        return bool(self.custom_layers or _RUNNING_CODE.intersection(self.layer_classes))

    @property
    def needs_keras_2(self) -> bool:
        """It has a layer or a setting that Keras 3 rejects."""
        return self.is_keras_2 and any(
            _GONE_FROM_KERAS_3.fullmatch(layer.kind)
            or "time_major" in json.dumps(layer.config.get("layer", layer.config), default=str)
            or ("groups" in layer.config and re.search("Depthwise|Separable|Transpose", layer.kind))
            for layer in self.layers
            if "layers" not in layer.config
        )


def read_keras(file: File) -> KerasFile:
    text = architecture_of(file)
    if text is None:
        return KerasFile(has_architecture=False)
    try:
        return _described(json.JSONDecoder().raw_decode(text)[0])
    except (ValueError, RecursionError, AttributeError, TypeError):
        raise Damaged("the model's description in it is not valid") from None


def architecture_of(file: File) -> str | None:
    """It starts with the model's JSON."""
    return _archived_config(file) if file.kind is Kind.KERAS else _embedded_config(file)


def _archived_config(file: File) -> str:
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            if not any(name.startswith("model.weights.") for name in archive.namelist()):
                raise Damaged("it holds no weights")
            limits.hold_size(file.shown, archive.getinfo("config.json").file_size, limits.IR_BYTES, "a model's config")
            return archive.read("config.json").decode(errors="replace")
    except KeyError:
        raise Damaged("it holds no config.json") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise Damaged(f"it is cut short or no whole zip archive ({error})") from None


def _embedded_config(file: File) -> str | None:
    """HDF5 stores the model's JSON as one plain string, so no HDF5 library is needed to find it."""
    with file.open() as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        _check_length(data[:64], file.size)
        start = data.find(b'{"class_name": ') if data.find(b"model_config") >= 0 else -1
        return data[start : start + limits.CONFIG_BYTES].decode(errors="replace") if start >= 0 else None


def _described(model: dict[str, Any]) -> KerasFile:
    found = list(_layers(model))
    layers = tuple(
        KerasLayer(str(one["config"].get("name")), str(one.get("class_name")), one["config"], _is_keras(one))
        for one in found
    )
    lambdas = [
        LambdaLayer(layer.name, _pythons(layer.config.get("function")))
        for layer in layers
        if layer.kind == "Lambda" and not isinstance(layer.config.get("function"), str)
    ]
    config = model["config"] if isinstance(model.get("config"), dict) else {}
    shaped = {layer.name: layer for layer in layers if _batch_shape(layer)}
    inputs = [shaped[name] for name in _ends(config.get("input_layers")) or list(shaped)[:1] if name in shaped]
    return KerasFile(
        True,
        tuple(dict.fromkeys(layer.kind for layer in layers)),
        tuple(lambdas),
        layers,
        tuple((layer.name, str(layer.config.get("dtype")), _batch_shape(layer)) for layer in inputs),
        tuple(_ends(config.get("output_layers")) or [layer.name for layer in layers[-1:]]),
        tuple(dict.fromkeys(_foreign(model))),
        any("batch_input_shape" in layer.config for layer in layers),
    )


def _is_keras(item: dict[str, Any]) -> bool:
    return str(item.get("module")).partition(".")[0] == "keras"


def _foreign(item: Any) -> Iterator[str]:
    if isinstance(item, dict):
        if "registered_name" in item and "module" in item and not _is_keras(item):
            name = item.get("config") if item.get("class_name") == "function" else item.get("class_name")
            yield from [str(name)] if item["module"] != "builtins" or item["registered_name"] != "function" else []
        # The optimiser and the loss are not loaded for a conversion.
        item = [value for key, value in item.items() if key != "compile_config"]
    for inner in item if isinstance(item, list) else ():
        yield from _foreign(inner)


def _batch_shape(layer: KerasLayer) -> Shape:
    sizes = layer.config.get("batch_shape") or layer.config.get("batch_input_shape") or ()
    return tuple(size if isinstance(size, int) else -1 for size in sizes)


def _ends(ends: Any) -> list[str]:
    """The layers' names in a nest of [name, node, tensor]."""
    ends = list(ends.values()) if isinstance(ends, dict) else ends
    if not isinstance(ends, list) or not ends:
        return []
    return [ends[0]] if isinstance(ends[0], str) else [name for end in ends for name in _ends(end)]


def _opens_with_resume(code: bytes) -> bool:
    return next((opcode for opcode in code[::2] if opcode not in _MAKE_CELL), 0) in _OPENING_OPCODES


def _check_length(superblock: bytes, size: int) -> None:
    if len(superblock) < 64:
        raise Damaged("it ends within its header")
    end_at = {0: 40, 1: 44}.get(superblock[8], 28)
    expected = struct.unpack_from("<Q", superblock, end_at)[0]
    if expected > size:
        raise Damaged(f"it ends after {size:,} of its {expected:,} bytes")


def _layers(model: Any) -> Iterator[dict[str, Any]]:
    config = model.get("config")
    layers = config.get("layers") if isinstance(config, dict) else config
    for layer in layers if isinstance(layers, list) else ():
        if isinstance(layer, dict) and isinstance(layer.get("config"), dict):
            yield layer
            yield from _layers(layer)


def _pythons(function: Any) -> Versions | None:
    try:
        if isinstance(function, dict):
            function = function.get("items") or [function["config"]["code"]]
        code = base64.b64decode(function[0])
    except (KeyError, IndexError, TypeError, ValueError):
        return None
    if len(code) < 32 or code[0] & 0x7F != ord("c"):
        return None
    integers = next((count for count in (4, 5, 6) if code[1 + 4 * count] & 0x7F == ord("s")), None)
    if integers == 5:
        return _FROM_3_11 if _opens_with_resume(code[26:]) else _BEFORE_3_8
    return {4: _OLDEST, 6: _BEFORE_3_11}.get(integers or 0)
