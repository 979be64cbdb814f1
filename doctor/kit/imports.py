"""Who calls whom in a failure about a missing name, and whether the name is only misspelt."""

from zoodoctor.logs.failures import Failure
from zoodoctor.logs.library_names import History, look_up
from zoodoctor.logs.missing import Lack, Missing, find_receiver, read_missing_name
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


def get_missing(hit: Hit) -> Missing | None:
    return read_missing_name(hit.failure or Failure((hit.line,)))


def get_caller(hit: Hit) -> str | None:
    """Return the package that asked for the missing name. None means the user's own code, or that no frame shows it."""
    return hit.failure.caller if hit.failure else None


def get_called_module(hit: Hit) -> str:
    """Return the library that the failing line calls by its usual alias."""
    frame = hit.failure.last_frame if hit.failure else None
    return find_receiver(frame.source, r"\w+") if frame else ""


def find_provider(hit: Hit) -> str | None:
    """Return the installed library that lacks the name. None means the user's own module, or a missing package."""
    lacking, asking = get_missing(hit), get_caller(hit)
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


def is_own_mistake(hit: Hit) -> bool:
    """Return whether the user's own code asks for a name that no release had."""
    lacking = get_missing(hit)
    return bool(
        lacking and get_caller(hit) is None and look_up(lacking).history in (History.MISSPELT, History.INVENTED)
    )


def has_existed(_: object, hit: Hit) -> bool:
    """Return whether some release of the library has the name that the user's own code asks for."""
    lacking, frames = get_missing(hit), hit.failure.frames if hit.failure else ()
    is_own = get_caller(hit) is None or any(
        f.package is None and lacking and f"{lacking.name}=" in f.source for f in frames
    )
    return bool(lacking and is_own and look_up(lacking).history is History.EXISTED)
