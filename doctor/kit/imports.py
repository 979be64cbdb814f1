"""Who calls whom in a failure about a missing name, and whether the name is only misspelt."""

from zoodoctor.logs.failures import Failure
from zoodoctor.logs.library_names import History, look_up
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


def missing(hit: Hit) -> Missing | None:
    return missing_in(hit.failure or Failure((hit.line,)))


def caller(hit: Hit) -> str | None:
    """The package that asked for what is missing. None for the user's own code, and where no frame shows it."""
    return hit.failure.caller if hit.failure else None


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


def is_own_mistake(hit: Hit) -> bool:
    """Whether the user's own code asks for a name that no release had."""
    lacking = missing(hit)
    return bool(lacking and caller(hit) is None and look_up(lacking).history in (History.MISSPELT, History.INVENTED))


def has_existed(_: object, hit: Hit) -> bool:
    """Whether some release of the library has the name that the user's own code asks for."""
    lacking, frames = missing(hit), hit.failure.frames if hit.failure else ()
    is_own = caller(hit) is None or any(
        f.package is None and lacking and f"{lacking.name}=" in f.source for f in frames
    )
    return bool(lacking and is_own and look_up(lacking).history is History.EXISTED)
