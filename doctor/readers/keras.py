"""What a .keras or HDF5 file says about its model. Bytecode is looked at, never unmarshalled."""

import base64
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from zoodoctor.base import limits
from zoodoctor.base.errors import Damaged, Refusal

from .archive import UNREADABLE_COMPRESSION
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


@cache
def _read_built_in_classes() -> dict[str, frozenset[str]]:
    table = json.loads((Path(__file__).parent / "data" / "keras_classes.json").read_text())
    return {kind: frozenset(names) for kind, names in table.items()}


class LambdaLayer(NamedTuple):
    name: str
    pythons: Versions | None
    """The first and last Python that write this layout of bytecode."""


class KerasLayer(NamedTuple):
    name: str
    kind: str
    config: dict[str, Any]
    is_built_in: bool
    is_operation: bool = False
    """A call of keras.ops, which a config lists among the layers."""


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
    has_bytecode: bool = False
    """Whether its config holds Python bytecode, as an activation or a layer's function."""

    @property
    def custom_layers(self) -> list[str]:
        return list(dict.fromkeys([*self.foreign, *(layer.kind for layer in self.layers if not layer.is_built_in)]))

    @property
    def has_own_code(self) -> bool:
        """Whether the file holds code, or names code by a path. No option lets that run."""
        return self.has_bytecode or bool(_RUNNING_CODE.intersection(self.layer_classes))

    @property
    def holds_code(self) -> bool:
        return bool(self.custom_layers) or self.has_own_code

    @property
    def needs_keras_2(self) -> bool:
        """Whether it has a layer or a setting that Keras 3 rejects."""
        return self.is_keras_2 and any(
            _GONE_FROM_KERAS_3.fullmatch(layer.kind)
            or "time_major" in json.dumps(layer.config.get("layer", layer.config), default=str)
            or ("groups" in layer.config and re.search("Depthwise|Separable|Transpose", layer.kind))
            for layer in self.layers
            if "layers" not in layer.config
        )


def read_keras(file: File) -> KerasFile:
    text = read_architecture(file)
    if text is None:
        return KerasFile(has_architecture=False)
    try:
        return _parse_config(json.loads(text))
    except (ValueError, RecursionError, AttributeError, TypeError):
        raise Damaged("the model's description in it is not valid") from None


def read_architecture(file: File) -> str | None:
    """Return the model's JSON. None where the file holds weights alone."""
    if file.kind is Kind.KERAS_FOLDER:
        if not any(file.path.parent.glob("model.weights.*")):
            raise Damaged("no weights lie beside it")
        return file.read(limits.IR_BYTES, "a model's config").decode(errors="replace")
    return _read_archived_config(file) if file.kind is Kind.KERAS else _read_embedded_config(file)


def _read_archived_config(file: File) -> str:
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            if not any(name.startswith("model.weights.") for name in archive.namelist()):
                raise Damaged("it holds no weights")
            limits.enforce_size_limit(
                file.display_path, archive.getinfo("config.json").file_size, limits.IR_BYTES, "a model's config"
            )
            return archive.read("config.json").decode(errors="replace")
    except KeyError:
        raise Damaged("it holds no config.json") from None
    except NotImplementedError:
        raise Refusal(f"{file.display_path} {UNREADABLE_COMPRESSION}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise Damaged(f"it is cut short or is not a zip archive ({error})") from None


def _read_embedded_config(file: File) -> str | None:
    import h5py  # late: it loads NumPy

    try:
        with file.open() as stream, h5py.File(stream, "r") as content:
            config = content.attrs.get("model_config")
    except (OSError, RuntimeError, KeyError, TypeError, ValueError, OverflowError) as error:
        if sizes := re.search(r"truncated file: eof = (\d+).*stored_eof = (\d+)", str(error)):
            raise Damaged(f"it ends after {file.size:,} of its {int(sizes[2]):,} bytes") from None
        raise Damaged(f"HDF5 cannot read it ({error})") from None
    if config is None:
        return None
    return config.decode(errors="replace") if isinstance(config, bytes) else str(config)


def _parse_config(model: dict[str, Any]) -> KerasFile:
    objects = list(_walk(model))
    layers = tuple(_describe_layer(item) for key, item in objects if _is_layer(key, item))
    lambdas = [
        LambdaLayer(layer.name, _infer_pythons(layer.config.get("function")))
        for layer in layers
        if layer.kind == "Lambda" and not isinstance(layer.config.get("function"), str)
    ]
    config = model["config"] if isinstance(model.get("config"), dict) else {}
    shaped = {layer.name: layer for layer in layers if _read_batch_shape(layer)}
    inputs = [
        shaped[name] for name in _list_layer_names(config.get("input_layers")) or list(shaped)[:1] if name in shaped
    ]
    return KerasFile(
        has_architecture=True,
        layer_classes=tuple(dict.fromkeys(layer.kind for layer in layers)),
        lambdas=tuple(lambdas),
        layers=layers,
        inputs=tuple((layer.name, str(layer.config.get("dtype")), _read_batch_shape(layer)) for layer in inputs),
        outputs=tuple(_list_layer_names(config.get("output_layers")) or _name_last_layer(model)),
        foreign=tuple(dict.fromkeys(_list_foreign(objects))),
        is_keras_2=any("batch_input_shape" in layer.config for layer in layers),
        has_bytecode=any(item.get("class_name") == "__lambda__" for _, item in objects),
    )


def _walk(item: Any, key: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield every mapping in a config, with the key that it stands under. Wrappers and cells hold layers too."""
    if isinstance(item, dict):
        yield key, item
        if item.get("class_name") in ("__numpy__", "__tensor__"):
            return
        for name, value in item.items():
            if name != "compile_config":  # the optimiser and the loss are not loaded for a conversion
                yield from _walk(value, name)
    elif isinstance(item, list):
        for entry in item:
            yield from _walk(entry, key)


def _is_layer(key: str, item: dict[str, Any]) -> bool:
    config = item.get("config")
    if not key or "class_name" not in item or not isinstance(config, dict):
        return False
    return key in ("layers", "config") or "trainable" in config or item["class_name"] in _RUNNING_CODE


def _describe_layer(item: dict[str, Any]) -> KerasLayer:
    kind = str(item["class_name"])
    config = item["config"]
    classes = _read_built_in_classes()
    is_operation = kind in classes["operations"] and "trainable" not in config
    # HDF5 files do not say which module a class came from.
    is_built_in = _is_keras(item) if "module" in item else is_operation or kind in classes["layers"]
    return KerasLayer(str(config.get("name")), kind, config, is_built_in, is_operation)


def _name_last_layer(model: dict[str, Any]) -> list[str]:
    config = model.get("config")
    layers = config.get("layers", []) if isinstance(config, dict) else config or []
    return [str(layer["config"].get("name")) for layer in layers[-1:] if isinstance(layer.get("config"), dict)]


def _is_keras(item: dict[str, Any]) -> bool:
    return str(item.get("module")).partition(".")[0] == "keras"


def _list_foreign(objects: list[tuple[str, dict[str, Any]]]) -> Iterator[str]:
    for _, item in objects:
        if "registered_name" not in item or "module" not in item or _is_keras(item):
            continue
        if item["module"] != "builtins" or item["registered_name"] != "function":
            yield str(item.get("config") if item.get("class_name") == "function" else item.get("class_name"))


def _read_batch_shape(layer: KerasLayer) -> Shape:
    sizes = layer.config.get("batch_shape") or layer.config.get("batch_input_shape") or ()
    return tuple(size if isinstance(size, int) else -1 for size in sizes)


def _list_layer_names(ends: Any) -> list[str]:
    """Return the layers' names in a nest of [name, node, tensor]."""
    ends = list(ends.values()) if isinstance(ends, dict) else ends
    if not isinstance(ends, list) or not ends:
        return []
    return [ends[0]] if isinstance(ends[0], str) else [name for end in ends for name in _list_layer_names(end)]


def _opens_with_resume(code: bytes) -> bool:
    return next((opcode for opcode in code[::2] if opcode not in _MAKE_CELL), 0) in _OPENING_OPCODES


def _infer_pythons(function: Any) -> Versions | None:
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
