"""The course of `verify`: convert and compare, look for a cure, and then prove the IR for where it will run."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import VerifyOptions
from zoodoctor.base.preprocessing import name_range
from zoodoctor.base.prose import clip_text
from zoodoctor.commands.release_choice import OVC
from zoodoctor.converters.conversion import Conversion
from zoodoctor.converters.operations import is_translated
from zoodoctor.cures.core.graphs import ConvertGraph
from zoodoctor.cures.core.plan import ConvertFile
from zoodoctor.logs.reading import read_log
from zoodoctor.measurements.verification import Attempt, Comparison, Cure, Trial, Verdict, Verification
from zoodoctor.models.formats.ir import read_calibrated_range
from zoodoctor.workers.process import Ending, WorkerError
from zoodoctor.workspace.workspace import Workspace

from .building import CURED_IN_SAFE_FP16, IN_FP16, IN_FP32, Builder, ConversionFailed, Recipe
from .deployment import prove_for_target
from .inputs import plan_inputs
from .original import NotRunnable, prepare_original
from .plain import Judgement, choose_replacements, judge_plain_ir
from .reference import InputRejected, OriginalRunner
from .requested_forms import list_requested_forms, plan_static_shapes
from .runtimes.original import DescribeOriginal
from .search import Build, Search, list_named_operations
from .shrinking import shrink_failing_graph
from .toolchain import Toolchain
from .verdict import Judge

_REMEDIES = {
    Ending.TIMED_OUT: "Raise --timeout.",
    Ending.KILLED: "If memory is short, free some.",
    Ending.CRASHED: "Try another OpenVINO release, or the other --converter.",
    Ending.RAISED: "--debug shows the whole error.",
}


def run_trial(
    conversion: Conversion | None,
    workspace: Workspace | None,
    tools: Toolchain,
    verifying: VerifyOptions,
    outputs: Sequence[str],
    shrinks: bool,
) -> Trial:
    """`outputs` are the nodes to freeze at. With `shrinks`, a graph that does not convert is cut down for a ticket."""
    nothing = Verification(tools.converter, False, _make_inconclusive("Nothing was converted."), verifying.ir)
    if conversion is None or workspace is None:
        return Trial(nothing)
    course = _Course(tools, verifying, nothing)
    try:
        original = prepare_original(conversion, workspace, outputs, verifying, tools)
        builder = Builder(conversion, original, tools, verifying)
        trial = course.run(builder, workspace.root)
        return replace(trial, shrunk_graph=shrink_failing_graph(builder)) if shrinks and trial.log else trial
    except NotRunnable as reason:
        comparison = _make_inconclusive(f"Nothing was converted, because {reason}.")
        child_error = None
    except InputRejected as rejection:
        summary = "The original takes none of the inputs that zoodoctor made up, so nothing was compared."
        comparison = _make_inconclusive(summary, "Give real inputs with --data, or their sizes with --input-shape.")
        child_error = str(rejection)
    except WorkerError as error:
        child_error = clip_text(" ".join(str(error).split()), 600)
        what = f"{course.phase} failed" if error.ending is Ending.RAISED else f"{course.phase} {error}"
        comparison = _make_inconclusive(f"{what}.", _REMEDIES[error.ending])
    return Trial(
        replace(course.result, comparison=comparison, child_error=child_error, attempts=tuple(course.attempts))
    )


def _make_inconclusive(summary: str, remedy: str = "") -> Comparison:
    return Comparison(Verdict.INCONCLUSIVE, summary, remedy)


@dataclass
class _Course:
    tools: Toolchain
    verifying: VerifyOptions
    result: Verification
    phase: str = "Loading the original"
    attempts: list[Attempt] = field(default_factory=list)
    log: Path | None = None
    """The output of a plain conversion that failed, for the rules to explain."""

    def run(self, builder: Builder, root: Path) -> Trial:
        verifying, converting = self.verifying, None
        if not (verifying.ir or verifying.signature):
            # The converter works while the original is loaded and run.
            pool = ThreadPoolExecutor(1)
            converting = pool.submit(builder.run_converter, choose_replacements(builder))
            pool.shutdown(wait=False)
        judge = self._make_judge(builder)
        source = root if builder.original.opening and root.is_dir() else builder.conversion.model.path
        search = Search(builder, judge, source, self.attempts)
        self.phase = "The conversion"
        xml = Path(verifying.ir).absolute() if verifying.ir else None
        if converting:
            xml = self._await_conversion(converting)
        judgement = plain = None
        if xml:
            self.phase, self.result = "The comparison", replace(self.result, converted=True)
            judgement = judge_plain_ir(xml, builder, judge)
            self.result = replace(self.result, comparison=judgement.comparison, precision=judgement.precision)
            plain = self._keep_plain(judgement, search)
        self.phase = "The search for a cure"
        build = self._choose_build(search, plain, judgement)
        if build is None:
            return Trial(replace(self.result, attempts=tuple(self.attempts)), log=self.log)
        if build is not plain:
            steps = build.plan.describe() or ("convert its frozen graph",)
            cure = Cure(steps, build.plan.describe_changes(), build.comparison, build.candidate.remainder is not None)
            self.result = replace(self.result, cure=cure)
        if verifying.signature:  # the conversion that was asked for is this one
            self.result = replace(self.result, converted=True, comparison=build.comparison)
        self.phase = "The run on the target"
        return replace(prove_for_target(search, build, self.result, is_scripted=build is not plain), log=self.log)

    def _make_judge(self, builder: Builder) -> Judge:
        verifying, runner = self.verifying, OriginalRunner(builder.original, self.tools)
        interface = self.tools.original_worker.run(DescribeOriginal(builder.original.runnable))
        calibrated = read_calibrated_range(Path(verifying.ir)) if verifying.ir else None
        inputs = plan_inputs(runner, interface, builder.conversion, verifying, calibrated and name_range(*calibrated))
        judge = Judge(runner, interface, inputs, verifying)
        self.result = replace(self.result, preprocessing=inputs.evidence)
        self.phase = "The original"
        if verifying.input_shape and (fixing := plan_static_shapes(judge)):
            shapes = dict(fixing.shapes)
            judge.fix_inputs(tuple(replace(port, shape=shapes.get(port.name, port.shape)) for port in interface.inputs))
        if self.tools.uses_ovc and not verifying.ir:
            judge.prefetch_reference()
        return judge

    def _await_conversion(self, converting: "Future[Path]") -> Path | None:
        """Return the IR, or record why there is none. A converter that fails without a word has crashed."""
        try:
            return converting.result()
        except ConversionFailed as failure:
            has_output = failure.log.stat().st_size > 0
            if has_output and (read_log(str(failure.log)).runs[0].failed or not failure.status):
                self.log = failure.log
            comparison = _make_inconclusive(f"{failure}.", "Run the converter by hand, to see what it says.")
            child_error = None if self.log else "it printed no error"
        except WorkerError as error:
            if error.ending is Ending.TIMED_OUT:
                raise
            comparison = _make_inconclusive(f"The converter {error}.", _REMEDIES[error.ending])
            child_error = error.log.strip()[-300:]
        self.result = replace(self.result, comparison=comparison, child_error=child_error)
        return None

    def _keep_plain(self, judgement: Judgement, search: Search) -> Build | None:
        """Return the plain IR with a plan that would make it again, if it is right."""
        candidate, original = judgement.candidate, search.builder.original
        if judgement.comparison.verdict is not Verdict.AGREES or candidate is None or judgement.reference is None:
            return None
        saving = IN_FP16 if candidate.binding.ir.has_fp16_weights else IN_FP32
        plan = Recipe(candidate.xml, (ConvertFile(),), saving)
        if self._can_script():
            converting = (*original.freezing, ConvertGraph()) if original.model.is_unfrozen else (ConvertFile(),)
            plan = Recipe(search.source, (*original.opening, *converting), saving)
        return Build(candidate, judgement.reference, judgement.comparison, plan)

    def _can_script(self) -> bool:
        """The user's other arguments for the converter cannot be carried into a script."""
        own_arguments = [
            word for word in self.verifying.converter_args if word.startswith("-") and "compress_to_fp16" not in word
        ]
        return self.tools.uses_ovc and not self.verifying.ir and not own_arguments

    def _choose_build(self, search: Search, plain: Build | None, judgement: Judgement | None) -> Build | None:
        """Return the IR to hand over: the plain one if it will do, and else a cured or a requested one."""
        verifying, builder = self.verifying, search.builder
        is_static = plain is not None and plain.candidate.binding.ir.is_static
        is_requested = verifying.detection_output or (verifying.asks_for_static_shapes and not is_static)
        if plain and not is_requested:
            # A Keras file or a checkpoint gets a script too, since no single command converts it.
            needs_script = plain.plan.describe() and builder.conversion.setting.writes_repairs and not verifying.int8
            scripted = search.try_plan(plain.plan) if needs_script else None
            return scripted if isinstance(scripted, Build) else plain
        can_cure = self._can_script() and (
            builder.original.model.is_lite or "tensorflow" in self.tools.converter_packages
        )
        build = None
        if plain and not can_cure and (fixing := plan_static_shapes(search.judge)):
            outcome = search.try_plan(replace(plain.plan, steps=(*plain.plan.steps, fixing)), like=plain)
            build = outcome if isinstance(outcome, Build) else None
        elif can_cure and (judgement is None or judgement.comparison.verdict is Verdict.DIFFERS or plain):
            build = self._search(search, judgement, is_requested)
        if build is None and is_requested and (plain or verifying.detection_output):
            wanted = "with one [1,1,N,7] output" if verifying.detection_output else "with static shapes"
            self.result = replace(
                self.result, unmet_request=f"No IR {wanted} could be shown to agree with the original"
            )
        if build is None and verifying.signature:
            raise Refusal(f"The signature {verifying.signature} could not be converted. {self.attempts[-1].outcome}")
        return build

    def _search(self, search: Search, judgement: Judgement | None, is_requested: bool) -> Build | None:
        builder = search.builder
        original, operations = builder.original, []
        if judgement is None:
            present = {node.op for node in original.operations}
            obstacles = builder.conversion.converters[OVC].find_obstacles(original.model)
            operations = [obstacle.node.op for obstacle in obstacles if obstacle.node.op in present]
            named = list_named_operations(self.log.read_text(errors="replace")) if self.log else ()
            operations += [
                name for name in named if original.model.is_lite or not is_translated(name, self.tools.release)
            ]
        elif judgement.comparison.is_rounding_loss and not is_requested:
            plan = search.make_plan({})
            outcome = search.try_plan(replace(plan, saving=CURED_IN_SAFE_FP16))
            return outcome if isinstance(outcome, Build) else None
        for ending, converting in list_requested_forms(search.judge, builder.conversion.setting.export.pipeline):
            if build := search.find_cure([] if converting else operations, ending, converting):
                return build
        return None
