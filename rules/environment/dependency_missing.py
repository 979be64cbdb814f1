import re
from collections.abc import Iterator

from zoodoctor.kit import Case, Evidence, Finding, Fix, Hit, Rule, Sign, Stage, Weight, clues, needs, parse_release

_MISSING = ("No module named '{module}'", "No module named {module}")
_CONVERTER = re.compile(r"(mo|mo_tf|openvino|openvino\.tools(\.(mo|ovc)(\..*)?)?|mo\..*)$")
_OTHER_RULES = (
    "tensorflow.contrib",
    "distutils",
    "ngraph",
    "openvino.",
    "tf_keras",
    "keras.src",
    "tensorflow.python.keras",
    "imp",
)
_PACKAGES = {
    "generator": "test-generator==0.1.1",
    "official": "tf-models-official",
    "cv2": "opencv-python",
    "PIL": "pillow",
    "yaml": "pyyaml",
    "google": "protobuf",
    "absl": "absl-py",
    "sklearn": "scikit-learn",
    "pkg_resources": "setuptools<81",
    "tensorflow_io": "tensorflow-io",
    "tensorflow_addons": "tensorflow-addons",
    "gin": "gin-config",
}
_KNOWN_PACKAGES = (
    "tf_slim",
    "lvis",
    "pycocotools",
    "networkx",
    "defusedxml",
    "numpy",
    "setuptools",
    "tensorflow",
    "scipy",
    "matplotlib",
    "pandas",
    "lxml",
    "requests",
    "contextlib2",
    "Cython",
    "six",
    "keras",
    "onnx",
    "h5py",
)
_SLIM_FOLDERS = ("nets", "deployment", "datasets", "preprocessing", "slim")
_SAME_PYTHON = "with the very Python that runs it; sudo and notebooks often pick another"


def _module(hit: Hit) -> str:
    return hit.word("module")


def _top(hit: Hit) -> str:
    return _module(hit).partition(".")[0]


def _package(hit: Hit) -> str | None:
    """Only names that are known to be the right package: a guessed one could be a stranger's."""
    return _PACKAGES.get(_top(hit)) or (_top(hit) if _top(hit) in _KNOWN_PACKAGES else None)


def _is_ours(hit: Hit) -> bool:
    module = _module(hit)
    elsewhere = any(module == name or (module.startswith(name) and name != "imp") for name in _OTHER_RULES)
    return not _CONVERTER.match(module) and not elsewhere and _top(hit) not in (*_SLIM_FOLDERS, "object_detection")


class DependencyMissing(Rule):
    """A package is not installed, or a folder is not on Python's import path.

    The requirements went into another interpreter, `models/research` and its `slim` folder are not on PYTHONPATH, or
    the API's protos were never compiled in the copy that Python imports. A site-packages or .egg path in the
    traceback shows that an installed copy hides the checkout.
    """

    id = "dependency-missing"
    stage = Stage.ENVIRONMENT
    signs = (
        Sign(
            (
                "cannot import name '{name}_pb2'",
                "cannot import name {name}_pb2",
                "No module named 'object_detection.protos.{name}_pb2",
            ),
            "The API's protos are not compiled in the copy that Python imports: {name}_pb2 is missing",
            "In models/research, run protoc, and only then install the package again with pip, so that the installed "
            "copy has the _pb2 files too.",
            when=lambda _, hit: len(hit["name"]) < 60,
            command=lambda *_: ["protoc", "object_detection/protos/*.proto", "--python_out=."],
            avoid="Rewriting the import lines. That only causes further import errors.",
        ),
        Sign(
            _MISSING,
            "Python cannot find {name}, a folder of models/research/slim",
            "Put models/research and models/research/slim on PYTHONPATH, in one setting and in every new shell, or "
            "run `pip install -e .` in the slim folder.",
            when=lambda _, hit: _top(hit) in _SLIM_FOLDERS,
            values=lambda _, hit: {"name": _module(hit)},
            avoid="Installing a package of that name from PyPI: it is somebody else's. Several `set PYTHONPATH=` lines "
            "in a row keep only the last.",
        ),
        Sign(
            _MISSING,
            "Python cannot find the Object Detection API ({name})",
            "In models/research, compile the protos with protoc, copy object_detection/packages/tf2/setup.py (or tf1) "
            "there and run `pip install .`; or put models/research and its slim folder on PYTHONPATH.",
            when=lambda _, hit: _top(hit) == "object_detection",
            values=lambda _, hit: {"name": _module(hit)},
            avoid="Running under sudo, which drops PYTHONPATH.",
        ),
        Sign(
            _MISSING,
            "The module {name} is not installed",
            f"Use pip to install {{package}} {_SAME_PYTHON}.",
            when=lambda _, hit: _is_ours(hit),
            values=lambda _, hit: {"name": _module(hit), "package": _package(hit) or f"what provides {_top(hit)}"},
            command=lambda case, hit: clues.pip_install(name)(case, hit) if (name := _package(hit)) else None,
            weight=Weight.LIKELY,
        ),
        Sign(
            ("{name}: not installed",),
            "Model Optimizer's requirement {package} is not installed",
            f"Use pip to install {{package}}, or all of requirements_tf.txt, {_SAME_PYTHON}.",
            context=("Detected not satisfied dependencies",),
            unless=(
                "Exception occurred during",
                "FRAMEWORK ERROR",
                "Cannot infer",
                "Cannot pre-process",
                "cannot be converted",
            ),
            when=lambda case, _: case.run and (case.run.failed or not case.run.mentions("WARNING")),
            values=lambda _, hit: {"package": hit["name"].split()[-1:][0] if hit["name"] else ""},
            command=lambda case, hit: clues.pip_install(*hit["name"].split()[-1:])(case, hit),
            weight=Weight.LIKELY,
        ),
        Sign(
            (
                "'protoc' is not recognized",
                "protoc: command not found",
                "protoc: not found",
                "command not found: protoc",
            ),
            "protoc is not installed, or not on the PATH",
            "Install protoc 3.19 or 3.20 from the protobuf releases, and put its bin folder on the PATH.",
        ),
        Sign(
            ("Module tensorflow was not found",),
            "TensorFlow is not installed where Model Optimizer runs",
            f"Use pip to install tensorflow, or requirements_tf.txt, {_SAME_PYTHON}.",
            command=lambda case, hit: clues.pip_install(f"tensorflow{case.release.tensorflow}")(case, hit),
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        environment = needs.environment(case)
        if (tools := environment.package("openvino-dev")) and environment.package("tensorflow") is None:
            requirement = f"tensorflow{(parse_release(str(tools.version)) or case.release).tensorflow}"
            command = case.shell.join([case.shell.python, "-m", "pip", "install", requirement])
            yield self.note(
                "Model Optimizer is installed without TensorFlow, which it needs to apply a JSON",
                [Evidence(tools.folder, None, f"openvino-dev {tools.version}")],
                Fix("Install TensorFlow in that environment.", command),
            )
