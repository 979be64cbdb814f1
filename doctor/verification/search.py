"""Looks for a plan whose IR agrees with the original. Each attempt is kept, with its outcome."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

from zoodoctor.base.prose import clip_text
from zoodoctor.converters.operations import is_translated
from zoodoctor.cures.catalogue import choose_cures, find_cure
from zoodoctor.cures.core.graphs import ConvertGraph
from zoodoctor.cures.core.lite import ConvertLite
from zoodoctor.cures.core.lowering import Lowering
from zoodoctor.cures.core.plan import ConvertFile, Step
from zoodoctor.cures.lite_flex import RebuildThroughTensorFlow
from zoodoctor.cures.probing import LowerByProbing
from zoodoctor.cures.python_remainder import LeaveToPython
from zoodoctor.cures.static_shape import FixInputShapes
from zoodoctor.measurements.verification import Attempt, Comparison, Verdict
from zoodoctor.workers.process import Ending, WorkerError

from .binding import Unbindable
from .building import CURED_IN_FP32, CURED_IN_SAFE_FP16, IN_FP16, IN_FP32, IN_SAFE_FP16, Builder, Recipe
from .candidate import Candidate
from .reference import InputRejected, Reference
from .runtimes.converting import Refused
from .verdict import Judge

_MOST_ROUNDS = 8
_NAMED_OPERATIONS = re.compile(
    r"(?:for operations:|Conversion is failed for:|operation\(s\):|translator found for) ([\w, ]+)"
)
_NEVER_NUMBERS = re.compile(r"String|Regex|Lookup|HashTable|Ragged|Parse|Decode|Encode|Sparse")
_HOPELESS = re.compile(r"Random|Rng|XlaCallModule")


class Route(IntEnum):
    """What is done about an operation, from the best way to the last."""

    OWN_CURE = 0
    PROBING = 1
    PYTHON = 2
    NONE = 3


@dataclass(frozen=True)
class Build:
    """An IR, with how it was made and how it compared."""

    candidate: Candidate
    reference: Reference
    comparison: Comparison
    plan: Recipe


@dataclass(frozen=True)
class FailedAttempt:
    operations: tuple[str, ...] = ()
    """The operations that the failure points at."""
    is_wrong: bool = False
    """Whether the IR was built, and differs."""
    is_final: bool = False
    """No other cure could be proven either."""


def list_named_operations(message: str) -> tuple[str, ...]:
    names = (
        name.strip().removesuffix(" node") for found in _NAMED_OPERATIONS.findall(message) for name in found.split(",")
    )
    found = dict.fromkeys(name for name in names if re.fullmatch(r"\w+", name))
    # These failed only on complex numbers, and the cure for those covers them.
    covered = ("Exp", "Neg") if "ComplexTypeMark" in found else ()
    return tuple(name for name in found if name not in covered)


@dataclass
class Search:
    builder: Builder
    judge: Judge
    source: Path
    attempts: list[Attempt] = field(default_factory=list)

    def find_cure(
        self, operations: Iterable[str], ending: Sequence[Step] = (), converting: Step | None = None
    ) -> Build | None:
        """`converting` takes the place of the usual conversion of the graph, and `ending` follows it."""
        routes = {operation: self._choose_route(operation) for operation in operations}
        for _ in range(_MOST_ROUNDS):
            if Route.NONE in routes.values():
                names = [operation for operation, route in routes.items() if route is Route.NONE]
                self.attempts.append(Attempt((), f"There is no further cure for {', '.join(names)}."))
                return None
            outcome = self.try_plan(self.make_plan(routes, ending, converting))
            if isinstance(outcome, Build):
                return outcome
            if outcome.is_final:
                return None
            fresh = [operation for operation in outcome.operations if operation not in routes]
            if outcome.is_wrong:
                # An operation that converts wrongly has a cure of its own, or none. Otherwise a cure was wrong.
                fresh = [operation for operation in fresh if self._choose_route(operation) is Route.OWN_CURE]
            if not any(self._choose_route(name) is Route.OWN_CURE for name in fresh):
                fresh = self._list_suspects(routes, outcome) or fresh
            failed = [operation for operation in outcome.operations if operation in routes] or list(routes)
            if not fresh and not failed:
                return None
            changed = {name: self._choose_route(name) for name in fresh}
            routes |= changed or {name: self._choose_route(name, routes[name]) for name in failed}
        return None

    def _list_suspects(self, routes: dict[str, Route], failure: FailedAttempt) -> list[str]:
        """ovc has a faulty translation for a few operations, and often blames the next one. Those have cures too."""
        if any(name in routes or not is_translated(name, self.builder.tools.release) for name in failure.operations):
            return []
        present = dict.fromkeys(node.op for node in self.builder.original.operations)
        return [name for name in present if name not in routes and self._choose_route(name) is Route.OWN_CURE]

    def _choose_route(self, operation: str, after: Route | None = None) -> Route:
        is_lite = self.builder.original.model.is_lite
        cure = find_cure(operation, is_lite)
        is_possible = {
            Route.OWN_CURE: cure is not None and not isinstance(cure, LowerByProbing),
            Route.PROBING: not is_lite and not _NEVER_NUMBERS.search(operation) and not _HOPELESS.search(operation),
            Route.PYTHON: not is_lite and not _HOPELESS.search(operation),
            Route.NONE: True,
        }
        return next(route for route in Route if is_possible[route] and (after is None or route > after))

    def make_plan(
        self, routes: dict[str, Route], ending: Sequence[Step] = (), converting: Step | None = None
    ) -> Recipe:
        original = self.builder.original
        chosen = {route: tuple(name for name in routes if routes[name] is route) for route in Route}
        cures = choose_cures(chosen[Route.OWN_CURE], original.model.is_lite)
        if original.model.is_lite:
            steps = [*(self._add_lowerings(cure, routes) for cure in cures), ConvertLite() if cures else ConvertFile()]
        else:
            if chosen[Route.PROBING]:
                cures.append(LowerByProbing(chosen[Route.PROBING]))
            if chosen[Route.PYTHON]:
                cures.append(LeaveToPython(chosen[Route.PYTHON]))
            # A lowering may need the sizes that the user has fixed.
            shapes = [step for step in ending if isinstance(step, FixInputShapes)]
            steps = [*original.freezing, *shapes, *cures, converting or ConvertGraph()]
        plan = Recipe(self.source, (*original.opening, *steps, *ending))
        if self.builder.verifying.keeps_fp32:
            return replace(plan, saving=IN_FP32)
        return replace(plan, saving=IN_SAFE_FP16) if cures else plan

    def _add_lowerings(self, cure: Step, operations: Iterable[str]) -> Step:
        """A Flex operator may be one that ovc lacks in TensorFlow too."""
        if not isinstance(cure, RebuildThroughTensorFlow):
            return cure
        names = [name.removeprefix("Flex") for name in operations if name.startswith("Flex")]
        names += ["MatrixSetDiagV3", "UnsortedSegmentMax", "UnsortedSegmentMin", "UnsortedSegmentProd"]
        lacking = ["LRN", *(name for name in names if not is_translated(name, self.builder.tools.release))]
        probed = tuple(name for name in lacking if find_cure(name, is_lite=False) is None)
        lowerings = [step for step in choose_cures(lacking, is_lite=False) if isinstance(step, Lowering)]
        if probed:
            lowerings.append(LowerByProbing(probed))
        return replace(cure, lowerings=tuple(lowerings))

    def try_plan(self, plan: Recipe, like: Build | None = None) -> Build | FailedAttempt:
        """Where only rounding spoils the IR, fewer weights are rounded. `like` is an IR that takes the same input."""
        try:
            xml = self.builder.run_plan(plan)
            if isinstance(xml, Refused):
                self.attempts.append(Attempt(plan.describe(), f"Declined: {xml.reason}."))
                return FailedAttempt((xml.operation,) if xml.operation else ())
            candidate = self.judge.open_ir(xml)
            if form := candidate.binding.picture:
                known = like.candidate.binding.picture if like else None
                form = replace(known, port=form.port) if known else replace(form, is_bgr=self.builder.verifying.bgr)
                candidate = replace(candidate, binding=replace(candidate.binding, picture=form))
            reference = self.judge.find_reference(candidate, like.reference.generator.preprocessing if like else None)
            comparison = self.judge.compare(candidate, reference)
        except WorkerError as error:
            if error.ending is Ending.TIMED_OUT:
                raise
            named = list_named_operations(str(error))
            gist = f"ovc cannot convert {', '.join(named)}" if named else clip_text(" ".join(str(error).split()))
            gist = gist.rstrip(".")
            self.attempts.append(Attempt(plan.describe(), f"Failed: {gist}.", error.log))
            return FailedAttempt(named)
        except (Unbindable, InputRejected) as error:
            self.attempts.append(Attempt(plan.describe(), f"Not compared: {error}."))
            return FailedAttempt(is_final=isinstance(error, InputRejected))
        self.attempts.append(Attempt(plan.describe(), f"{comparison.verdict.value.capitalize()}. {comparison.summary}"))
        if comparison.verdict is Verdict.AGREES:
            return Build(candidate, reference, comparison, plan)
        may_be_rounding = comparison.is_rounding_loss or (
            comparison.verdict is Verdict.DIFFERS and (candidate.remainder or self.judge.interface.is_quantized)
        )
        if may_be_rounding and plan.saving not in (IN_FP32, CURED_IN_FP32):
            saving = CURED_IN_SAFE_FP16 if plan.saving == IN_FP16 else CURED_IN_FP32
            return self.try_plan(replace(plan, saving=saving), like)
        if comparison.verdict is Verdict.INCONCLUSIVE:
            return FailedAttempt(is_final=True)
        first = comparison.first_divergence
        return FailedAttempt((first.operation,) if first else (), is_wrong=True)
