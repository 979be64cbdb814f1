from collections.abc import Iterator

from zoodoctor.kit import (
    Case,
    Evidence,
    Finding,
    Fix,
    Package,
    Release,
    Rule,
    Sign,
    Stage,
    Weight,
    clues,
    needs,
    parse_version,
)

_CORRUPT = "Downloading or freezing the model again because the message calls it corrupt. The file is fine."
_TF1_ONLY = (
    "contrib",
    "GraphDef",
    "NodeDef",
    "ConfigProto",
    "gfile",
    "app",
    "Session",
    "placeholder",
    "flags",
    "logging",
    "python_io",
    "get_default_graph",
    "GPUOptions",
    "variable_scope",
    "InteractiveSession",
    "GraphKeys",
    "global_variables_initializer",
    "reset_default_graph",
    "random_uniform",
    "get_variable",
    "layers",
    "enable_eager_execution",
    "set_random_seed",
    "FixedLenFeature",
    "log",
    "to_float",
    "RunOptions",
)
_OLDER_TENSORFLOW = (
    "Use a TensorFlow at least as new as the one that exported the model, or export again with the older one."
)
_CLASHES = (
    ("tensorflow", "<2.9", "protobuf", ">=4", "protobuf==3.20.3", "its generated code cannot be imported"),
    ("tensorflow", "<2.5", "numpy", ">=1.20", "numpy==1.19.5", "symbolic tensors fail to convert"),
    ("tensorflow", ">=2.5,<2.7", "numpy", ">=1.24", "numpy<1.24", "it uses aliases that NumPy removed"),
    ("tensorflow", ">=2.7,<2.18", "numpy", ">=2", "numpy<2", "it was built for NumPy 1"),
    ("openvino-dev", "<2022.3", "numpy", ">=1.24", "numpy<1.24", "it uses aliases that NumPy removed"),
    ("openvino-dev", "<2024.4", "numpy", ">=2", "numpy<2", "it was built for NumPy 1"),
    ("object-detection", "", "tensorflow", ">=2.16", "tensorflow==2.13.1", "Estimator and Keras 2 are gone"),
    ("tf-slim", "<1.1.1", "tensorflow", ">=2.14", "tensorflow==2.13.1", "it calls a function that was moved"),
)
"""A package and its versions; the package and versions that it cannot work with; the cure; why."""


class DependencyVersionMismatch(Rule):
    """Two installed packages, or a package and the model, do not fit each other.

    The Object Detection API and the older converters pin almost nothing, so a fresh install takes libraries that have
    dropped what they call. Each message points to one pair of packages. Use one virtual environment for each
    TensorFlow or converter release, and restart a notebook's runtime after changing a package.
    """

    id = "dependency-version-mismatch"
    stage = Stage.ENVIRONMENT
    signs = (
        Sign(
            ("Graph' object has no attribute 'node'", "Graph object has no attribute node"),
            "networkx is too new for this Model Optimizer: 2.4 removed an attribute that it uses",
            "Install networkx 2.3 where the converter runs, or move to OpenVINO 2020.1 or later.",
            command=clues.pip_install("networkx==2.3"),
            avoid=_CORRUPT,
        ),
        Sign(
            ("networkx: installed: {version}, required",),
            "Model Optimizer refuses the installed networkx {version}",
            "Install networkx 2.3 for releases up to 2019 R3, and 2.5 for 2021.4.",
            when=lambda case, hit: (
                (
                    (version := parse_version(hit.word("version")))
                    and version.release >= (2, 4)
                    and case.release < Release(2021, 4)
                )
                or case.choice.is_default
            ),
            command=clues.pip_install("networkx==2.3"),
            unless=("Exception occurred during", "FRAMEWORK ERROR", "Cannot infer", "SUCCESS"),
            weight=Weight.LIKELY,
            avoid="Reading `required: 2.4` as a request for 2.4. The bound is below 2.4.",
        ),
        Sign(
            ("module 'tensorflow{module}' has no attribute '{name}'", "module 'tensorflow' has no attribute '{name}'"),
            "Code written for TensorFlow 1 is running on TensorFlow 2, which has no tf.{name}",
            "In your own code, write tf.compat.v1.{name}. For a TensorFlow 1 checkout of the API or a Model Optimizer "
            "before 2020.4, install tensorflow 1.15 with numpy 1.19.5 under Python 3.7.",
            when=lambda _, hit: hit["name"] in _TF1_ONLY[1:] and len(hit["module"]) < 40,
        ),
        Sign(
            (
                "module 'tensorflow...has no attribute 'contrib'",
                "No module named 'tensorflow.contrib",
                "No module named tensorflow.contrib",
                "cannot import name 'contrib' from 'tensorflow",
            ),
            "The code needs tf.contrib, which exists only in TensorFlow 1",
            "Install tensorflow 1.15 with numpy 1.19.5 under Python 3.7, or move to the API's TensorFlow 2 scripts "
            "(model_main_tf2.py) with a model of the TensorFlow 2 zoo.",
            command=clues.pip_install("tensorflow==1.15.5", "numpy<1.19"),
            avoid="`import tensorflow.compat.v1 as tf`. It does not bring contrib back.",
        ),
        Sign(
            (
                "Cannot convert a symbolic Tensor ... to a numpy array",
                "Cannot convert a symbolic tf.Tensor ... to a numpy array",
            ),
            "NumPy 1.20 or later is too new for this TensorFlow",
            "Install numpy 1.19.5, which suits TensorFlow 1.15 to 2.4.",
            command=clues.pip_install("numpy==1.19.5"),
        ),
        Sign(
            ("numpy.float64' object cannot be interpreted as an integer", "cannot be safely interpreted as an integer"),
            "pycocotools is too old for this NumPy",
            "Upgrade pycocotools, or install numpy 1.17.",
            command=clues.pip_install("--upgrade", "pycocotools"),
        ),
        Sign(
            ("module 'numpy' has no attribute '{name}'",),
            "NumPy is too new for this code: it no longer has np.{name}",
            "Install a numpy below 1.24.",
            command=clues.pip_install("numpy<1.24"),
        ),
        Sign(
            (
                "ValueError: numpy.ndarray size changed",
                "ValueError: numpy.dtype size changed",
                "ValueError: numpy.ufunc size changed",
                "numpy.core.multiarray failed to import",
                "compiled using NumPy 1.x cannot be run",
                "_ARRAY_API not found",
                "was removed in the NumPy 2.0 release",
            ),
            "A compiled package was built for another NumPy than the installed one",
            "Reinstall the package in the last frame (often pycocotools) so that it is built against this numpy, or "
            "install the numpy it was built for; with NumPy 2, that is one below 2.",
        ),
        Sign(
            ("cannot import name 'builder'", "cannot import name 'runtime_version' from 'google.protobuf"),
            "The protobuf runtime is older than the protoc that generated the code",
            "Install protobuf 3.20.x, which reads both old and new generated code, "
            "or compile the protos with an older protoc.",
            command=clues.pip_install("protobuf==3.20.3"),
            avoid="Copying builder.py into the old protobuf. It breaks at the next install.",
        ),
        Sign(
            ("Descriptors cannot not be created directly", "Descriptors cannot be created directly"),
            "protobuf 4 or later is too new for this generated code",
            "Install protobuf 3.20.x.",
            command=clues.pip_install("protobuf==3.20.3"),
        ),
        Sign(
            (
                "unexpected keyword argument 'serialized_options'",
                "has no attribute '_internal_create_key'",
                "cannot import name '_message' from 'google.protobuf",
                "unexpected keyword argument 'syntax'",
            ),
            "The installed protobuf is too old, or lacks its native part",
            "Reinstall protobuf from a wheel: 3.6.1 or newer, and at most 3.20.x.",
            command=clues.pip_install("--force-reinstall", "protobuf>=3.6.1,<3.21"),
        ),
        Sign(
            ('Expected "required", "optional", or "repeated"',),
            "protoc is too old for the API's .proto files",
            "Compile them with protoc 3.x from the protobuf releases, not with the system's protobuf-compiler 2.",
        ),
        Sign(
            ("control_flow_ops' has no attribute 'case'", "control_flow_ops' has no attribute 'cond'"),
            "tf-slim 1.1.0 does not work with TensorFlow 2.14 or later",
            "Install tensorflow 2.13, or tf-slim (tf_slim) from its source repository.",
            command=clues.pip_install("tensorflow==2.13.1"),
        ),
        Sign(
            ("cannot import name 'estimator' from 'tensorflow",),
            "This checkout of the API is newer than TensorFlow 1.15",
            "Check out a revision of the API from before 2022, or use tensorflow 2.13 to 2.15.",
            context=("tensorflow_core",),
        ),
        Sign(
            (
                "cannot import name 'estimator' from 'tensorflow",
                "layers' has no attribute 'experimental'",
                "has no attribute 'estimator'",
                "No module named 'tensorflow.python.keras.layers.preprocessing'",
                "No module named 'keras.src.engine'",
                "No module named 'tf_keras'",
            ),
            "TensorFlow 2.16 or later is too new for the Object Detection API",
            "Install tensorflow 2.15 at most; 2.13 also avoids a clash with tf-slim.",
            unless=("tensorflow_core",),
            command=clues.pip_install("tensorflow==2.13.1"),
            avoid="Migrating from Estimator to Keras. That cannot be done to the stock trainer.",
        ),
        Sign(
            (
                "has no attribute '__internal__'",
                "has no attribute 'internal'",
                "cannot import name 'dtensor'",
                "Keras requires TensorFlow",
            ),
            "Keras is newer than TensorFlow",
            "Install the keras that has the same version number as tensorflow, or use tf.keras.",
        ),
        Sign(
            ("NodeDef mentions attr '{name}' not in Op", "NodeDef mentions attr {name} not in Op"),
            "The graph comes from a newer TensorFlow than the one loading it, which does not know the attribute {name}",
            _OLDER_TENSORFLOW,
            avoid=_CORRUPT,
        ),
        Sign(
            ("Op type not registered '{op}'", "No op named {op} in defined operations"),
            "This TensorFlow does not know the graph's operation {op}",
            _OLDER_TENSORFLOW + " If it is a custom operation, load its library first.",
            when=lambda _, hit: not hit["op"].startswith("TFLite"),
            weight=Weight.LIKELY,
        ),
        Sign(
            ("GraphDef-interpreting binary is up to date",),
            "The graph comes from a newer TensorFlow than the one loading it",
            _OLDER_TENSORFLOW,
            weight=Weight.LIKELY,
        ),
        Sign(
            (
                "module 'tensorflow{module}' has no attribute '{name}'",
                "module 'tensorflow' has no attribute '{name}'",
                "cannot import name '{name}' from 'tensorflow",
                "cannot import name '{name}' from 'keras",
            ),
            "The code expects another version of TensorFlow: the installed one has no {name}",
            "Install the tensorflow that this checkout was written for: 1.15 for the API's TensorFlow 1 scripts, "
            "2.13 for its TensorFlow 2 scripts. A TensorFlow 1 name may live on under tf.compat.v1.",
            weight=Weight.WEAK,
        ),
        Sign(
            ("'PIL.Image' has no attribute 'ANTIALIAS'", "Font' object has no attribute 'getsize'"),
            "Pillow 10 or later is too new for this code",
            "Install a pillow below 10.",
            command=clues.pip_install("pillow<10"),
        ),
        Sign(
            ("cannot import name '_registerMatType' from 'cv2",),
            "Two OpenCV packages of different versions are installed over each other",
            "Uninstall every opencv-python package, the headless and contrib ones too, and install one of them again.",
        ),
        Sign(
            ("Detected incompatible Protobuf Gencode/Runtime versions", "Detected mismatched Protobuf Gencode/Runtime"),
            "The protobuf runtime does not fit the protoc that generated the code",
            "Install a protobuf at least as new as the message's gencode, or compile the protos with an older protoc.",
        ),
        Sign(
            ("'str' object has no attribute 'decode'",),
            "h5py 3 is too new for this Keras",
            "Install an h5py below 3.",
            context=("hdf5_format", "saving.py"),
            command=clues.pip_install("h5py<3"),
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        environment = needs.environment(case)
        for name, versions, other_name, too_new, cure, why in _CLASHES:
            package = environment.package(name)
            if (
                package
                and package.fits(versions)
                and (other := environment.package(other_name))
                and other.fits(too_new)
            ):
                yield self._clash(case, package, other, cure, why)
        tools, runtime = environment.package("openvino-dev"), environment.package("openvino")
        if tools and runtime and tools.version.release[:2] != runtime.version.release[:2]:
            yield self._clash(case, tools, runtime, f"openvino=={tools.version}", "the two must be of one release")

    def _clash(self, case: Case, package: Package, other: Package, cure: str, why: str) -> Finding:
        return self.warning(
            f"The installed {package.name} {package.version} cannot work with {other.name} {other.version}: {why}",
            [Evidence(found.folder, None, f"{found.name} {found.version}") for found in (package, other)],
            Fix(
                f"In that environment, install {cure}.",
                case.shell.join([case.shell.python, "-m", "pip", "install", cure]),
            ),
            fault=f"{package.name} {other.name}",
        )
