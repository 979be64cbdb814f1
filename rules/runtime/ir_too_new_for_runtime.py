import re
from collections.abc import Iterator

from zoodoctor.base.evidence import Evidence
from zoodoctor.converters.releases import LATEST, first_reading
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative, Finding, Weight
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.engine.sign import Sign
from zoodoctor.kit import clues, needs, stages
from zoodoctor.logs.transcript import Hit

_FIX = (
    "Convert the original model with the release that runs on the device, or upgrade the runtime there. "
    "Current converters cannot write version 10."
)


def _needs_release(case: Case, hit: Hit) -> dict[str, object]:
    number = int(digits[0]) if (digits := re.match(r"\d{1,3}", hit["version"] or hit["opset"])) else 0
    release = first_reading(number) if hit["version"] else first_reading(10, number)
    return {"number": number, "needed": f"OpenVINO {release} or later" if release else "a newer OpenVINO"}


class IrTooNewForRuntime(Rule):
    """The conversion succeeded, but the runtime is older than the converter.

    IR versions are 4 for 2018 R5, 5 for 2019 R1, 6 for 2019 R2 and R3, 10 for 2020.1 to 2021.4, and 11 from 2022.1.
    Raspberry Pi packages and camera tool chains often lag behind. For an IR file, `--openvino` names the runtime.
    """

    id = "ir-too-new-for-runtime"
    stage = Stage.RUNTIME
    signs = (
        Sign(
            ("cannot parse future versions:{version}",),
            "The IR has version {number}, which needs {needed}",
            _FIX,
            values=_needs_release,
        ),
        Sign(
            ("from unsupported opset: opset{opset}",),
            "The IR uses opset{number}, which needs {needed}",
            _FIX,
            values=_needs_release,
            avoid="Editing PATH, or looking for an ONNX opset problem. These opsets are OpenVINO's own.",
        ),
        Sign(
            ("Error reading network: in Layer ... trying to connect an edge to non existing output port",),
            "The runtime cannot follow the IR's edges, as a 2019 runtime cannot in version 10",
            _FIX,
            weight=Weight.LIKELY,
        ),
        Sign(
            ("Cannot find reader for model format: xml",),
            "The runtime cannot read this IR, as a 2021 runtime cannot read version 11",
            _FIX,
            weight=Weight.LIKELY,
            alternatives=(
                Alternative(
                    "ir-too-old-for-runtime", "read <net version> at the top of the XML: 7 or lower is too old"
                ),
            ),
        ),
        Sign(
            (
                "Cannot create {type} layer ... id:",
                "Opset opset... doesn't contain the operation with type: {type}",
                "Cannot create {type} layer",
            ),
            "The runtime does not know the IR's {name} layer, as happens when it is older than the converter",
            _FIX,
            unless=("opset: extension",),
            values=lambda _, hit: {"name": hit.word("type")},
            when=lambda _, hit: len(hit["type"]) < 60,
            weight=Weight.LIKELY,
        ),
        Sign(
            (
                "Unable to read the model: ....xml...Please check that model format",
                "Invalid IR version",
                "Unsupported IR version",
                "Cannot parse IR version",
            ),
            "The runtime cannot read this IR's version",
            f"Run `zoodoctor check` on the XML, with --openvino for this runtime. {_FIX}",
            weight=Weight.WEAK,
            alternatives=(
                Alternative(
                    "ir-too-old-for-runtime", "read <net version> at the top of the XML: 7 or lower is too old"
                ),
            ),
        ),
        Sign(
            stages.ANY_FAILURE,
            "The runtime cannot read a part of the IR, as happens when it is older than the converter: {said}",
            _FIX,
            values=clues.said,
            when=lambda case, hit: (
                stages.step_of(case, hit) is stages.Step.READING
                and stages.says(hit, r"(?i)layer|opset|version|attribute|precision|operation|\bport\b|\bnode\b")
            ),
            weight=Weight.LAST_RESORT,
            alternatives=(
                Alternative("model-file-corrupt", "run `zoodoctor check` on the XML, with --openvino for this runtime"),
            ),
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        for file, ir in needs.irs(case):
            if (newest_layer := max(ir.layers, key=lambda layer: layer.opset, default=None)) is None:
                continue
            needed = first_reading(ir.version, newest_layer.opset) or LATEST
            if case.choice.is_default or needed <= case.release or case.release > LATEST:
                continue
            if ir.version > case.release.ir_version and not (ir.version == 7 and case.release.year >= 2020):
                what, evidence = (
                    f"IR version {ir.version}",
                    Evidence(file.shown, ir.version_line, f'<net version="{ir.version}">'),
                )
            else:
                what = f"opset{newest_layer.opset}"
                evidence = Evidence(
                    file.shown, newest_layer.line, f'<layer type="{newest_layer.type}" version="{what}">'
                )
            yield self.error(
                f"{file.name} has {what}, which OpenVINO {case.choice} cannot read; it needs {needed} or later",
                [evidence],
                _FIX,
                fault=what,
            )
