from collections.abc import Iterator

from zoodoctor.base.prose import format_list
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative, Finding
from zoodoctor.engine.hypothesis import Hypothesis, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.kit import clues, needs
from zoodoctor.logs.dialect import Tool
from zoodoctor.logs.symptom import Phase, Speaker

_FIX = (
    "Try the CPU, or HETERO: with the CPU behind the device, or a newer runtime. For a detector, convert with the "
    "replacement JSON, so that the post-processing becomes one DetectionOutput layer."
)
_ABOUT_THE_GRAPH = (
    r"(?i)layer|\bnode|operation|\bop\b|primitive|kernel|shape|tensor|\bdims?\b|assert|\bstage"
    r"|support|implement|axis|rank"
)
_DYNAMIC_LAYERS = ("Loop", "NonMaxSuppression")


class DeviceUnsupportedLayer(Rule):
    """The IR is valid, but the device's plug-in lacks one of its layers, its precision, or dynamic shapes.

    It happens at load time on MYRIAD or a GPU, and the same IR runs on the CPU. Detectors that were converted without
    a replacement JSON keep their loops and their dynamic suppression.
    """

    id = "device-unsupported-layer"
    stage = Stage.RUNTIME
    hypotheses = (
        Hypothesis(
            ("Unsupported network precision : FP32", "plugin does not support networks with FP32"),
            "The IR holds FP32 weights, and this release's MYRIAD plug-in runs only FP16",
            "Convert the model again with --data_type FP16, or run this IR on the CPU.",
            Origin.SOLE,
        ),
        Hypothesis(
            ("sortResultDescending=true is not supported",),
            "The VPU does not support NonMaxSuppression with sorted results",
            f'Set sort_result_descending="false" on those layers in the XML. Or: {_FIX}',
            Origin.SOLE,
        ),
        Hypothesis(
            (
                'unsupported layer type "{type}"',
                "Unknown Layer Type:{type}",
                "Unsupported primitive of type:{type} name",
                "Operation: ... of type {type}(op",
                "Unsupported operation of type: {type} name",
                "Primitive descriptor was not found",
                "Supported primitive descriptors list is empty",
                "Unsupported layer type: {type}",
                "Failed to compile layer",
                "Cannot convert layer",
                "Following layers are not supported",
                "Unsupported layers found",
                "Could not find a suitable kernel",
                "No layout format available for",
                "Failed to select implementation",
                "could not create a primitive",
                "Unsupported operation ... with type {type}.",
                'Can\'t create layer ... of type "{type}"',
                "is not supported by NPU",
                "failed to legalize operation",
                "Failed to compile...MLIR",
                "pfnCreate2 result",
                "Failed to create executable",
                "Can't find a node...that supports",
                "Hetero device used default fallback policy",
                "DynamicToStaticShape transformation encountered",
                "Encountered unknown input type of a loop",
                "[VPU] Unsupported",
                "layers are not supported by the plugin",
                "is not supported on VPU",
            ),
            "The device's plug-in cannot run a layer of this model{which}",
            _FIX,
            Origin.USUAL,
            unless=("Unsupported network precision",),
            when=lambda seen: seen.speaker is not Speaker.OPENCV,
            values=lambda seen: {"which": f" ({seen.word('type')})" if seen["type"] else ""},
        ),
        Hypothesis(
            (
                "get_shape was called on a descriptor::Tensor with dynamic shape",
                "to_shape was called on a dynamic shape",
                "Upper bounds were not specified",
                "Upper bounds are not specified",
                "Missing upper bound",
                "Dynamic shapes are not supported",
                "without upper bound",
                "doesn't support dynamic",
                "does not support dynamic",
                "is called for dynamic shape",
                "Got negative shape dim bound",
                "Function contains several inputs and outputs with...dynamic",
                "with dynamic rank",
                "Cannot get dims for non static shape",
            ),
            "The device needs static shapes, and the model has a dynamic one",
            "Fix the input's shape with model.reshape before compiling, or with --input when converting. If a Loop "
            "or a NonMaxSuppression keeps it dynamic, run on the CPU.",
            Origin.USUAL,
            when=lambda seen: "to_shape" not in seen.text or seen.run.mentions("compile_model(", "core.cpp"),
            tools=(Tool.RUNTIME, Tool.OTHER),
        ),
        Hypothesis(
            (
                "Input image format {type} is not supported yet",
                "Unsupported input precision",
                "Unsupported output precision",
                "doesn't support precision",
                "does not support FP16",
                "Unsupported model precision",
                "Unsupported precision",
            ),
            "The device's plug-in does not take this precision",
            "Convert in the other precision (FP32 for an old CPU plug-in, FP16 for MYRIAD), or change the port's "
            "type with the preprocessing API.",
            Origin.USUAL,
            tools=(Tool.RUNTIME, Tool.OTHER),
        ),
        Hypothesis(
            clues.ANY_FAILURE,
            "The IR was read, and the device's plug-in then failed to compile it: {said}",
            f"That is most often a layer, a rank or a shape that the plug-in lacks. {_FIX}",
            Origin.ANY,
            when=lambda seen: not seen.says(r"(?i)property|config|read_|ir frontend|xml"),
            tests=(
                clues.make_phase_test(
                    "it was raised while compiling, and speaks of the graph", Phase.COMPILING, _ABOUT_THE_GRAPH
                ),
            ),
            alternatives=(
                Alternative(
                    "device-driver-mismatch",
                    "compile a small model on that device: if that fails too, it is the driver",
                ),
            ),
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        for file, ir in needs.require_irs(case):
            if layers := [layer for layer in ir.layers if layer.type in _DYNAMIC_LAYERS]:
                evidence = file.quote(f'<layer type="{layers[0].type}">', layers[0].line)
                title = (
                    f"{file.name} keeps {format_list(layer.type for layer in layers)} layers, "
                    "which MYRIAD devices may not run"
                )
                yield self.note(title, [evidence], f"If loading fails there: {_FIX}", dedup_key="dynamic layers")
