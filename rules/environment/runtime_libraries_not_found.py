from zoodoctor.engine.finding import Alternative
from zoodoctor.engine.hypothesis import Hypothesis, Origin, Test
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.kit import clues
from zoodoctor.logs.dialect import Tool

_FIX = (
    "Use a clean virtual environment with openvino and openvino-dev of one version (pip install), or run setupvars "
    "for an archive install. Do not mix the two."
)
_OPENVINO = ("openvino", "inference_engine", "ie_api", "ngraph")


class RuntimeLibrariesNotFound(Rule):
    """OpenVINO's native libraries cannot be loaded.

    `setupvars` was not run, two installations are mixed, or a system library is absent. On 2021.3 and 2021.4 the same
    text is only a warning, and the conversion goes on.
    """

    id = "runtime-libraries-not-found"
    stage = Stage.ENVIRONMENT
    hypotheses = (
        Hypothesis(
            ("libpython{version}.so...cannot open shared object file",),
            "OpenVINO's Python module needs the shared libpython{version}, which this system lacks",
            "Install the system's libpython{version} package, or use a Python that was built with --enable-shared.",
            Origin.SOLE,
        ),
        Hypothesis(
            tuple(
                f'package configuration file provided by "{name}' for name in ("OpenVINO", "InferenceEngine", "ngraph")
            ),
            "CMake cannot find OpenVINO",
            "Run setupvars in this shell before cmake, or set OpenVINO_DIR to the folder with its .cmake files.",
            Origin.SOLE,
        ),
        Hypothesis(
            ("DLL load failed",),
            "Windows cannot load OpenVINO's libraries",
            f"{_FIX} Install the Visual C++ runtime too.",
            Origin.USUAL,
            context=_OPENVINO,
        ),
        Hypothesis(
            (
                *(
                    f"lib{name}...cannot open shared object file"
                    for name in ("inference_engine", "openvino", "ngraph", "tbb")
                ),
                "No module named 'openvino.inference_engine.",
                "Cannot load library ...Plugin",
                "Cannot load library ..._plugin",
                "Cannot load library ...extension",
                "libopenvino...undefined symbol",
                "libinference_engine...undefined symbol",
                "ie_api.so: undefined symbol",
                "plugins.xml...not found",
                "plugins.xml:1:0",
                "Library not loaded: @rpath/lib",
                "No module named 'openvino.pyopenvino",
                "No module named 'openvino._pyopenvino",
                "cannot import name 'ie_api'",
            ),
            "OpenVINO's native libraries cannot be loaded",
            _FIX,
            Origin.SOLE,
        ),
        Hypothesis(
            (
                "Could not find the Inference Engine or nGraph Python API",
                "Could not find the OpenVINO or Python API",
                "Could not find the Inference Engine Python API",
            ),
            "Model Optimizer cannot load OpenVINO's runtime",
            _FIX,
            Origin.SOLE,
            when=lambda seen: seen.line.is_failure or "Inference Engine Python" not in seen.text,
        ),
        Hypothesis(
            (
                "No module named 'ngraph",
                "No module named 'openvino.inference_engine",
                "No module named 'openvino.runtime",
            ),
            "Model Optimizer cannot import OpenVINO's runtime",
            _FIX,
            Origin.SOLE,
            tools=(Tool.MODEL_OPTIMIZER,),
        ),
        Hypothesis(
            ("version `{version}' not found (required by",),
            "The system's C or C++ library is too old: it lacks {version}",
            "Use a newer system or container, or a build that was made for this one.",
            Origin.USUAL,
            tests=(Test.on_capture("the version is one of glibc or libstdc++", "version", r"^(GLIBC|CXXABI)"),),
        ),
        Hypothesis(
            ("Build OpenCV with Inference Engine", "Unknown backend identifier", "Backend (plugin) is not available"),
            "This OpenCV was built without OpenVINO",
            "pip's opencv-python has no OpenVINO back end. Run the IR with openvino itself, or use an OpenCV that "
            "was built with it.",
            Origin.SOLE,
        ),
        Hypothesis(
            (
                "{library}: cannot open shared object file",
                "DLL load failed",
                "Could not find the DLL",
                ".dll was not found",
                "undefined symbol",
                "ImportError: dlopen(",
                "Unable to load DLL",
                "UnsatisfiedLinkError",
            ),
            "A native library cannot be loaded: {said}",
            "Install the system package that holds it, or put its folder on the library path; on Windows, install "
            "the Visual C++ runtime.",
            Origin.ANY,
            when=lambda seen: seen.is_in_failure,
        ),
        Hypothesis(
            ("Cannot find reader for model format: xml",),
            "The runtime lacks the library that reads an IR",
            "Ship inference_engine_ir_reader's library beside the program, or run setupvars before it.",
            Origin.USUAL,
            tests=(Test("the IR comes from a release that writes version 10", clues.is_ir_from_before_2022),),
            alternatives=(
                Alternative("ir-too-new-for-runtime", "read <net version> at the top of the XML: 11 is too new"),
            ),
        ),
        Hypothesis(
            ("Could not find frontend", "Cannot find frontend library"),
            "The runtime finds none of the libraries that read models",
            "Ship the frontends' libraries (openvino_ir_frontend) with the program. "
            "PyInstaller needs --collect-all openvino.",
            Origin.USUAL,
        ),
        Hypothesis(
            ("the model is correct. Available frontends",),
            "The runtime lists no frontend, so the libraries that read models are missing",
            "Ship openvino_ir_frontend with the program. PyInstaller needs --collect-all openvino.",
            Origin.SOLE,
            tests=(Test("the list is empty", lambda seen: seen.text.rstrip().endswith("frontends:")),),
        ),
        Hypothesis(
            (
                "undefined reference to `ov::",
                "undefined reference to `InferenceEngine::",
                "unresolved external symbol...ov::",
                "undefined symbol: _ZN15InferenceEngine",
                "undefined symbol: _ZN2ov",
            ),
            "The program is not linked with the OpenVINO that it was compiled for",
            "Link openvino::runtime of the release whose headers you use, and run that release's setupvars.",
            Origin.USUAL,
            in_warnings=True,
        ),
    )
