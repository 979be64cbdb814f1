"""Who calls whom in a failure about a missing name, and whether the name is only misspelt."""

from zoodoctor.base.prose import nearest
from zoodoctor.logs.failures import Failure
from zoodoctor.logs.missing import Lack, Missing, called_on, missing_in
from zoodoctor.logs.transcript import Hit

_LIBRARIES = frozenset({
    "tensorflow", "keras", "tf_keras", "numpy", "protobuf", "networkx", "PIL", "cv2", "scipy", "pandas", "h5py", "yaml",
    "official", "tf_slim", "openvino", "matplotlib", "absl", "pycocotools", "tensorflow_addons", "tensorflow_hub",
    "tensorflow_io", "tensorboard", "nets", "onnx", "typing_extensions", "setuptools", "pkg_resources", "gast",
    "typeguard", "object_detection", "ml_dtypes", "jax", "sklearn", "nncf",
})  # fmt: skip
_CLASSES = {
    "tensorflow": ("Tensor", "EagerTensor", "SymbolicTensor", "TensorShape", "Dimension", "Operation", "Dataset",
                   "RewriterConfig", "ConfigProto", "GraphDef", "Strategy", "Saver", "FuncGraph", "RunConfig"),
    "keras": ("KerasTensor", "Functional", "Sequential", "InputLayer", "SGD", "Adam", "RMSprop", "BatchNormalization"),
    "networkx": ("MultiDiGraph", "DiGraph"),
    "protobuf": ("MessageFactory", "SymbolDatabase", "FieldDescriptor", "RepeatedCompositeContainer"),
    "pandas": ("DataFrame", "Series"),
}  # fmt: skip
_USUAL_NAMES = (
    *("saved_model", "keras", "constant", "convert_to_tensor", "expand_dims", "float32", "uint8", "newaxis", "reshape"),
    *(
        "transpose",
        "squeeze",
        "array",
        "asarray",
        "zeros",
        "argmax",
        "load_model",
        "convert_model",
        "save_model",
        "Core",
    ),
    *(
        "compile_model",
        "read_model",
        "imread",
        "resize",
        "cvtColor",
        "function",
        "GradientTape",
        "concatenate",
        "compat",
    ),
)
_USUAL_MODULES = ("tensorflow", "openvino", "numpy", "object_detection", "matplotlib", "pandas", "keras")


def missing(hit: Hit) -> Missing | None:
    return missing_in(hit.failure or Failure((hit.line,)))


def caller(hit: Hit) -> str | None:
    """The package that asked for what is missing. None for the user's own code, and where no frame shows it."""
    frames = hit.failure.frames if hit.failure else ()
    # A module's __getattr__, and a wrapper that passes keywords on, only relay the request.
    relays = ("__getattr__", "_load", "import_module", "wrapper", "new_func", "error_handler", "op_dispatch_handler")
    asking = (frame for frame in reversed(frames) if frame.function.rpartition(".")[2] not in relays)
    return next((frame.package for frame in asking if frame.package != "python"), None)


def called(hit: Hit) -> str:
    """The library that the failing line calls by its usual alias."""
    frame = hit.failure.last_frame if hit.failure else None
    return called_on(frame.source, r"\w+") if frame else ""


def provider(hit: Hit) -> str | None:
    """The installed library that lacks it. None where that is the user's own module, or no package is there at all."""
    lacking, asking = missing(hit), caller(hit)
    if lacking is None or (
        lacking.lack is Lack.MODULE and lacking.module in (lacking.module.partition(".")[0], "google.protobuf")
    ):
        return None
    if lacking.package:
        is_installed = lacking.package in _LIBRARIES or "-packages" in hit.line.text
        is_own_copy = lacking.package in ("object_detection", "nets") and lacking.lack is Lack.MODULE
        return (
            lacking.package
            if (is_installed or (asking and lacking.lack is not Lack.MODULE)) and not is_own_copy
            else None
        )
    if asking is None:
        return None
    owner = next((package for package, names in _CLASSES.items() if lacking.owner in names), None)
    if lacking.lack is Lack.KEYWORD:
        return owner or (
            "tensorflow" if asking in ("object_detection", "official", "tf_slim", "slim", "keras") else "a library"
        )
    return owner if owner != asking else None


def misspelling(hit: Hit) -> str | None:
    """The name that the user's own code probably means."""
    lacking = missing(hit)
    if lacking is None or caller(hit) is not None:
        return None
    if lacking.lack is Lack.MODULE:
        known = (
            None if "." in lacking.name or lacking.name in _LIBRARIES else nearest(lacking.name, _USUAL_MODULES, 0.85)
        )
    else:
        # Python suggests far names too, such as `float_` for a removed `float`.
        usual = _USUAL_NAMES if lacking.package in _LIBRARIES else ()
        known = nearest(lacking.name, [*filter(None, [lacking.suggestion]), *usual], 0.8)
    return known if known and known.strip("_") != lacking.name.strip("_") else None
