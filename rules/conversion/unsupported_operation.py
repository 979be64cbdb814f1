from collections.abc import Iterator

from zoodoctor.case import Case
from zoodoctor.converters import operations
from zoodoctor.converters.releases import LATEST, Release
from zoodoctor.finding import Finding, Weight
from zoodoctor.prose import listed, sentences
from zoodoctor.readers.log.run import Run
from zoodoctor.readers.log.runs import Outcome
from zoodoctor.rule import Rule, Sign, Stage
from zoodoctor.rules import clues, needs

_FIX = (
    "Try the newest release first. Otherwise cut the graph before the operation with --output (or after it with "
    "--input) and do that step in the application, export without it, or write an extension."
)
_STRINGS = "For string operations, install openvino-tokenizers."
_STRUCTURAL = frozenset({"Placeholder", "NoOp", "Identity", "Assert"})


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

    def in_files(self, case: Case) -> Iterator[Finding]:
        model, _ = needs.frozen_model(case)
        plan = needs.plan(case)
        if case.run and case.run.is_conversion and case.run.outcome is Outcome.SUCCEEDED:
            return
        uses_frontend = plan.release >= Release(2023, 0) and plan.cure is None
        unknown = {
            node.op: node
            for node in plan.translated_nodes
            if node.op not in _STRUCTURAL
            and not (
                operations.frontend_reads(node.op, plan.release) if uses_frontend else operations.first_release(node.op)
            )
        }
        if unknown:
            later = [op for op in unknown if operations.frontend_reads(op, LATEST)]
            fix = f"ovc of OpenVINO {LATEST} reads {listed(later)}. " + _FIX if later else _FIX
            title = f"OpenVINO {plan.choice} has no translation for {listed(unknown)}"
            evidence = [model.evidence(node) for node in list(unknown.values())[:4]]
            yield self.warning(title, evidence, fix, fault=" ".join(sorted(unknown)))
