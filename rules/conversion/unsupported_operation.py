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
    Weight,
    clues,
    listed,
    need,
    needs,
    operations,
    sentences,
)

_FIX = (
    "Try the newest release first. Otherwise cut the graph before the operation with --output (or after it with "
    "--input) and do that step in the application, export without it, or write an extension."
)
_STRINGS = "For string operations, install openvino-tokenizers."


class UnsupportedOperation(Rule):
    """The converter has no translation for an operation that the outputs depend on.

    Operations inside a part that a JSON replaces need none, and are not counted. Those that a later Model Optimizer
    reads belong to converter-too-old.
    """

    id = "unsupported-operation"
    stage = Stage.CONVERSION
    avoid = "Writing a custom layer before trying a newer release or a cut."
    signs = (
        Sign(
            ("OpConversionFailure", "openvino-tokenizers package provides"),
            "The converter cannot translate an operation of this graph",
            f"{_FIX} {_STRINGS}",
            weight=Weight.LAST_RESORT,
        ),
    )

    def in_log(self, case: Case, run: Run) -> Iterator[Finding]:
        yield from super().in_log(case, run)
        if run.may_have_failed and (found := clues.unsupported_operations(run)):
            hit, names = found
            fix = sentences(_FIX, _STRINGS if any("String" in name for name in names) else None)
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
