"""From options to a report: read, measure, build the case, judge it, and repair."""

import sys
import tempfile
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import Options, VerifyOptions
from zoodoctor.base.prose import join_sentences
from zoodoctor.commands.release_choice import ReleaseChoice
from zoodoctor.engine.finding import Applicability, Finding
from zoodoctor.engine.judging import judge
from zoodoctor.engine.report import Report
from zoodoctor.measurements.inference import Observation
from zoodoctor.measurements.verification import Trial
from zoodoctor.readers.installed import read_environment
from zoodoctor.repairs.folder import OutputFolder
from zoodoctor.repairs.repairing import Action, repair

from .handover import Handover, hand_over, place_ir
from .printed_command import write_commands
from .probing import probe_environment
from .reporting import build_report
from .running import Ran, examine_inferences
from .sources import Sources, read_sources


def examine(options: Options, ran: Ran | None = None) -> Report:
    with ExitStack() as cleanup:
        sources = read_sources(options, cleanup, ran=ran)
        inference = ran and examine_inferences(ran, options, next(iter(sources.subjects), None), cleanup)
        return _judge_and_repair(sources, cleanup, inference=inference)


def examine_environment(options: Options) -> Report:
    """An import that fails is diagnosed like any other log."""
    environment = read_environment(options.environment)
    if options.environment is None:
        environment = replace(environment, interpreter=sys.executable)
    with ExitStack() as cleanup:
        log = _make_scratch(cleanup) / "import.txt"
        probes, execution = probe_environment(environment, log)
        return examine(replace(options, log=str(log) if execution else None), Ran(execution, environment, None, probes))


def examine_by_converting(options: Options, verifying: VerifyOptions) -> Report:
    from zoodoctor.verification.toolchain import start_toolchain  # late: it loads NumPy

    with ExitStack() as cleanup:
        tools = start_toolchain(options.config is not None, verifying, _make_scratch(cleanup), cleanup)
        from zoodoctor.verification.trial import run_trial  # it loads while the workers start

        choice = ReleaseChoice(tools.release, "the converter that verify runs", tools.release, False, tools.converter)
        sources = read_sources(replace(options, openvino=str(tools.release)), cleanup, choice)
        conversion = sources.subjects[0].conversion if sources.subjects else None
        if conversion and conversion.model.is_converted:
            name = conversion.model.file.display_path
            raise Refusal(f"{name} is a converted model. Name the original too: zoodoctor verify ORIGINAL --ir {name}")
        trial = run_trial(conversion, sources.workspace, tools, verifying, options.outputs, bool(options.reproducer))
        report = _judge_and_repair(sources, cleanup, trial, verifying)
    if not trial.verification.converted and not trial.ir and not report.exit_status:
        advice = [join_sentences(finding.fix.summary, finding.fix.command) for finding in report.findings[:1]]
        raise Refusal(
            join_sentences(f"There is nothing to verify in {options.path}.", trial.verification.summary, *advice)
        )
    return report


def _make_scratch(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="zoodoctor-")))


def _judge_and_repair(
    sources: Sources,
    cleanup: ExitStack,
    trial: Trial | None = None,
    verifying: VerifyOptions | None = None,
    inference: Observation | None = None,
) -> Report:
    options, workspace = sources.options, sources.workspace
    given = verifying.input_files if verifying else []
    if inference and inference.corrected_ir:
        given = [inference.model, str(Path(inference.model).with_suffix(".bin"))]
    folder, scratch = None, Path()
    if options.fix:
        folder = OutputFolder(options.fix, dict(options.replaceable), lambda: sources.list_paths(given))
        scratch = _make_scratch(cleanup)
    with folder.lock() if folder else nullcontext():
        prepared = write_commands(sources, folder, scratch, verifying)
        handover = Handover(prepared.subjects)
        if trial and verifying:
            handover = hand_over(trial, prepared.subjects, sources, verifying, folder)
        elif folder and inference and inference.corrected_ir:
            handover = Handover(prepared.subjects, (place_ir(inference.corrected_ir, folder),))
        case = sources.build_case(handover.subjects, trial, inference)
        verdicts = judge(case)
        safe = [*_list_actions(verdicts.findings, Applicability.SAFE), *prepared.actions, *handover.files]
        doubtful = _list_actions(verdicts.findings, Applicability.NEEDS_REVIEW)
        repairs = repair(safe, doubtful, workspace.documents if workspace else (), folder, prepared.reserved)
    report = build_report(case, verdicts, repairs, prepared.notices, sources.list_paths(given))
    if handover.load_command and not repairs.write_failure:
        report = replace(report, load_command=handover.load_command)
    if options.reproducer is None:
        return report
    from .packing import add_packing  # late: it loads the compressors

    return add_packing(report, case, trial)


def _list_actions(findings: list[Finding], applicability: Applicability) -> list[Action]:
    return [action for f in findings if f.fix.applicability is applicability for action in f.fix.action]
