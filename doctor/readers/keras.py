"""What a Keras HDF5 file says about its model. Bytecode is looked at, never unmarshalled."""

import base64
import json
import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged

from .files import File

Versions = tuple[tuple[int, int], tuple[int, int]]
# By the number of integers that open a marshalled code object: 3.8 added one, and 3.11 dropped another.
_OLDEST: Versions = ((2, 7), (2, 7))
_BEFORE_3_8: Versions = ((3, 0), (3, 7))
_BEFORE_3_11: Versions = ((3, 8), (3, 10))
_FROM_3_11: Versions = ((3, 11), (3, 99))
_RESUME_OPCODES = (151, 149, 128)
_KERAS_LAYERS = re.compile(
    r"\w+[123]D(Transpose)?|\w*(Normalization|Dropout|Attention|ReLU|RNN|LSTM|GRU|OpLayer|OpLambda|Lookup|Crop|Dense)"
    r"|Random\w+|InputLayer|Sequential|Functional|Model|Lambda|Activation|Softmax|ELU|Flatten|Reshape|Permute|Masking"
    r"|Add|Subtract|Multiply|Average|Maximum|Minimum|Concatenate|Dot|Embedding|Bidirectional|TimeDistributed|Identity"
    r"|RepeatVector|Rescaling|Resizing|GaussianNoise|ActivityRegularization|TextVectorization|CategoryEncoding"
)


@dataclass(frozen=True)
class LambdaLayer:
    name: str
    pythons: Versions | None
    """The first and last Python that write this layout of bytecode."""


@dataclass(frozen=True)
class KerasFile:
    has_architecture: bool
    layer_classes: tuple[str, ...] = ()
    lambdas: tuple[LambdaLayer, ...] = ()

    @property
    def custom_layers(self) -> list[str]:
        return [name for name in self.layer_classes if not _KERAS_LAYERS.fullmatch(name)]


def read_keras(file: File) -> KerasFile:
    """HDF5 stores the model's JSON as one plain string, so no HDF5 library is needed to find it."""
    with file.open() as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        _check_length(data[:64], file.size)
        start = data.find(b'{"class_name": ')
        if start < 0 or data.find(b"model_config") < 0:
            return KerasFile(has_architecture=False)
        text = data[start : start + limits.CONFIG_BYTES].decode(errors="replace")
    try:
        layers = list(_layers(json.JSONDecoder().raw_decode(text)[0]))
    except (ValueError, RecursionError):
        raise Damaged("the model's description in it is not valid JSON") from None
    lambdas = [
        LambdaLayer(str(layer["config"].get("name")), _pythons(layer["config"].get("function")))
        for layer in layers
        if layer.get("class_name") == "Lambda" and not isinstance(layer["config"].get("function"), str)
    ]
    return KerasFile(True, tuple(dict.fromkeys(str(layer.get("class_name")) for layer in layers)), tuple(lambdas))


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
        return _FROM_3_11 if code[26] in _RESUME_OPCODES else _BEFORE_3_8
    return {4: _OLDEST, 6: _BEFORE_3_11}.get(integers or 0)
