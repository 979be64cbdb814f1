import re
from collections.abc import Iterator

from zoodoctor.kit import (
    LATEST,
    Case,
    Finding,
    Outcome,
    Rule,
    Run,
    Sign,
    Stage,
    Tool,
    Weight,
    clues,
    listed,
    need,
    needs,
    operation_remedy,
    operations,
)

_FIX = (
    "Try the newest release first. Otherwise cut the graph before the operation with --output (or after it with "
    "--input) and do that step in the application, export without it, or write an extension."
)


class UnsupportedOperation(Rule):
    """The converter has no translation for an operation that the outputs depend on.

    Operations inside a part that a JSON replaces need none, and are not counted. Those that a later Model Optimizer
    reads belong to converter-too-old.
    """

    id = "unsupported-operation"
    stage = Stage.CONVERSION
    signs = (
        Sign(
            ("OpConversionFailure", "openvino-tokenizers package provides"),
            "The converter cannot translate an operation of this graph",
            "Try the newest release first. Otherwise export the model without that operation.",
            weight=Weight.LAST_RESORT,
        ),
        Sign(
            ("Conversion is failed for: {names}",),
            "The converter has a translation for {names}, but not for the form that this model uses",
            "{remedy} A fixed input shape may help too.",
            values=lambda _, hit: {"remedy": operation_remedy(hit["names"].split(", "), can_cut=False)},
            weight=Weight.WEAK,
        ),
        Sign(
            ('Stopped shape/value propagation at "{node}"', 'Cannot infer shapes or values for node "{node}"'),
            "Model Optimizer cannot follow the loop around {node}",
            "Try ovc, which translates loops. Otherwise export the network unrolled.",
            when=lambda _, hit: (
                re.search(r"(^|/)while(_\d+)?/|TensorArray", hit["node"]) and not clues.is_detector_node(hit["node"])
            ),
            weight=Weight.LAST_RESORT,
        ),
        Sign(
            ("Graph contains a cycle", "UNIDIRECTIONAL_SEQUENCE", "Custom operation...is not supported"),
            "The converter cannot translate a loop or a fused layer of this model",
            "Try the newest ovc, on the SavedModel. Otherwise export recurrent layers with unroll=True.",
            weight=Weight.LAST_RESORT,
        ),
        Sign(
            (
                "Unknown layer type {op} in op",
                "Can't create layer ... of type {op} in function",
                "Const input blob for weights not found",
                "Input layer not found",
                "Encountered unresolved custom op: {op}",
                "Select TensorFlow op(s), included in the given model",
            ),
            "The importer that was used cannot read an operation of this graph: {said}",
            "For OpenCV, give readNetFromTensorflow the text graph of its tf_text_graph script too. Or convert with "
            "ovc.",
            values=clues.said,
            weight=Weight.LIKELY,
            unless=("InfEngine",),
        ),
    )

    def in_log(self, case: Case, run: Run) -> Iterator[Finding]:
        yield from super().in_log(case, run)
        if run.may_have_failed and (found := clues.unsupported_operations(run)):
            hit, names = found
            fix = operation_remedy(names, can_cut=run.tool is Tool.MODEL_OPTIMIZER and not run.mentions("FrontEnd API"))
            title = f"The converter cannot translate {listed(names, 6) or 'the operation of ' + hit['node']}"
            yield self.error(title, [run.quote(hit.line)], fix, weight=Weight.WEAK, fault=" ".join(names))

    def in_model(self, case: Case) -> Iterator[Finding]:
        model, _ = needs.frozen_model(case)
        plan = needs.plan(case)
        if case.run and case.run.is_conversion and case.run.outcome is Outcome.SUCCEEDED:
            return
        conversion = need(case.conversion, "no model")
        converter = conversion.by(case.choice.converter or ("mo" if plan.release.has_model_optimizer else "ovc"))
        obstacles = converter.obstacles(model)
        if unknown := {obstacle.node.op: obstacle.node for obstacle in obstacles}:
            later = [op for op in unknown if operations.frontend_reads(op, LATEST)]
            fix = f"ovc of OpenVINO {LATEST} reads {listed(later)}. " + _FIX if later else _FIX
            title = f"OpenVINO {plan.choice} has no translation for {listed(unknown)}"
            evidence = [model.evidence(node) for node in list(unknown.values())[:4]]
            yield self.warning(title, evidence, fix, fault=" ".join(sorted(unknown)))
