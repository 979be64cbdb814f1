from zoodoctor.engine.finding import Alternative
from zoodoctor.engine.hypothesis import Hypothesis, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.logs.dialect import Tool

_NEW_API = (
    "Write `from openvino import Core`; then core.read_model for read_network, core.compile_model for load_network, "
    "and "
    "call the compiled model in place of infer."
)


class OpenvinoApiRemoved(Rule):
    """The code imports or calls what this OpenVINO no longer has.

    IENetwork's constructor and IEPlugin went in 2021, `openvino.inference_engine` and `ngraph` in 2024.0, and
    `openvino.runtime` in 2026.0. The names of today's API stand directly in `openvino`.
    """

    id = "openvino-api-removed"
    stage = Stage.RUNTIME
    hypotheses = (
        Hypothesis(
            (
                "No module named 'openvino.runtime'",
                "module 'openvino' has no attribute 'runtime'",
                "cannot import name 'runtime' from 'openvino'",
            ),
            "This OpenVINO has no openvino.runtime, which was removed in 2026.0",
            "Write `from openvino import Core`, and likewise for every other name of openvino.runtime.",
            Origin.SOLE,
            tools=(Tool.RUNTIME, Tool.OTHER, Tool.OVC),
            alternatives=(
                Alternative(
                    "runtime-libraries-not-found", "run `pip show openvino`: before 2022.1 it did not exist yet"
                ),
            ),
            unless=("is not a package",),
        ),
        Hypothesis(
            (
                "No module named 'openvino.inference_engine'",
                "No module named 'ngraph",
                "cannot import name 'inference_engine'",
                "module 'openvino' has no attribute 'inference_engine'",
                "cannot import name 'IECore'",
            ),
            "This OpenVINO has no Inference Engine API, which was removed in 2024.0",
            _NEW_API,
            Origin.SOLE,
            tools=(Tool.RUNTIME, Tool.OTHER, Tool.OVC),
            alternatives=(
                Alternative("runtime-libraries-not-found", "with an installer's OpenVINO up to 2023, source setupvars"),
            ),
            unless=("is not a package",),
        ),
        Hypothesis(
            ("inference_engine.hpp: No such file", "ie_core.hpp: No such file", "include file: 'inference_engine.hpp'"),
            "This OpenVINO has no headers of the Inference Engine API, which was removed in 2024.0",
            "Include openvino/openvino.hpp, and use ov::Core. Or build against OpenVINO 2023.3 or earlier.",
            Origin.SOLE,
            alternatives=(
                Alternative("runtime-libraries-not-found", "with OpenVINO up to 2023, check the include path"),
            ),
        ),
        Hypothesis(
            (
                "cannot import name 'IEPlugin'",
                "IENetwork' object has no attribute '{name}'",
                "IENetwork' has no attribute '{name}'",
                "ExecutableNetwork' object has no attribute '{name}'",
                "InferRequest' object has no attribute '{name}'",
                "Core' object has no attribute '{name}'",
                "CompiledModel' object has no attribute '{name}'",
                "IENetwork...__cinit__() got an unexpected keyword argument",
                "__cinit__() got an unexpected keyword argument 'weights'",
                "__cinit__() got an unexpected keyword argument 'model'",
                "InputInfoPtr' object has no attribute '{name}'",
                "Model' object has no attribute 'input_info'",
            ),
            "The code uses a part of an older OpenVINO API{which}",
            "In 2021, IEPlugin became IECore, IENetwork(...) ie.read_network, and inputs input_info. From 2022.1: "
            f"{_NEW_API}",
            Origin.USUAL,
            values=lambda seen: {"which": f" ({seen['name']})" if seen["name"] else ""},
            when=lambda seen: not seen.symptom.asks_for_unknown_name,
        ),
        Hypothesis(
            (
                "No module named 'openvino.tools.pot",
                "No module named 'openvino.tools.accuracy_checker",
                "No module named 'openvino.model_api",
            ),
            "The code imports a tool that OpenVINO no longer ships",
            "NNCF took the place of POT in 2024.0; the accuracy checker and the model API are packages of their own.",
            Origin.SOLE,
        ),
    )
