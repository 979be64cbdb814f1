from collections.abc import Iterator

from zoodoctor.kit import Case, Evidence, Finding, Rule, Sign, Stage, listed, needs

_FIX = (
    "Run it on the CPU, use a newer runtime, or convert with the replacement JSON, so that the post-processing becomes "
    "one DetectionOutput layer."
)
_DYNAMIC_LAYERS = ("Loop", "NonMaxSuppression")


class DeviceUnsupportedLayer(Rule):
    """The IR is valid, but the device's plug-in lacks one of its layers, its precision, or dynamic shapes.

    It happens at load time on MYRIAD or a GPU, and the same IR runs on the CPU. Detectors that were converted without
    a replacement JSON keep their loops and their dynamic suppression.
    """

    id = "device-unsupported-layer"
    stage = Stage.RUNTIME
    signs = (
        Sign(
            ("Unsupported network precision : FP32", "plugin does not support networks with FP32"),
            "The IR holds FP32 weights, and this release's MYRIAD plug-in runs only FP16",
            "Convert the model again with --data_type FP16, or run this IR on the CPU.",
        ),
        Sign(
            ("sortResultDescending=true is not supported",),
            "The VPU does not support NonMaxSuppression with sorted results",
            f'Set sort_result_descending="false" on those layers in the XML. Or: {_FIX}',
        ),
        Sign(
            (
                'unsupported layer type "{type}"',
                "Unknown Layer Type:{type}",
                "Unsupported primitive of type:{type} name",
                "DynamicToStaticShape transformation encountered",
                "Encountered unknown input type of a loop",
                "[VPU] Unsupported",
                "layers are not supported by the plugin",
                "is not supported on VPU",
            ),
            "The device's plug-in cannot run a layer of this model{which}",
            _FIX,
            unless=("Unsupported network precision",),
            values=lambda _, hit: {"which": f" ({hit.word('type')})" if hit["type"] else ""},
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        for file, ir in needs.irs(case):
            if layers := [layer for layer in ir.layers if layer.type in _DYNAMIC_LAYERS]:
                evidence = Evidence(file.shown, layers[0].line, f'<layer type="{layers[0].type}">')
                title = (
                    f"{file.name} keeps {listed(layer.type for layer in layers)} layers, "
                    "which MYRIAD devices may not run"
                )
                yield self.note(title, [evidence], f"If loading fails there: {_FIX}", fault="dynamic layers")
