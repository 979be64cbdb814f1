"""From options to a report: read, try out, judge, repair, and put it all together."""

import tempfile
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path

from zoodoctor.base.errors import Refusal
from zoodoctor.base.options import Options, VerifyOptions
from zoodoctor.base.prose import sentences
from zoodoctor.converters.choice import ReleaseChoice
from zoodoctor.engine.case import Case
from zoodoctor.engine.choices import choose_release, local_shell, stated_python
from zoodoctor.engine.finding import Applicability, Finding
from zoodoctor.engine.judging import judge
from zoodoctor.engine.report import Report
from zoodoctor.engine.subjects import find_subjects
from zoodoctor.logs.execution import Execution
from zoodoctor.logs.log import Log
from zoodoctor.models.formats.keras import KerasModel
from zoodoctor.readers.installed import read_environment
from zoodoctor.repairs.folder import OutputFolder
from zoodoctor.repairs.repairing import Action, repair
from zoodoctor.verification.result import Trial
from zoodoctor.workers.launcher import Children

from .after_verifying import with_proved_command, with_the_cure
from .opening import find_jsons, open_workspace
from .printed_command import CommandWriter
from .reporting import report_of
from .running import Ran


def run_examination(options: Options, verifying: VerifyOptions | None = None, ran: Ran | None = None) -> Report:
    with ExitStack() as cleanup:
        needs_scratch = verifying is not None or options.fix is not None
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="zoodoctor-")) if needs_scratch else "."
        children = Children(Path(scratch), (verifying or VerifyOptions()).timeout)
        if verifying is None:
            return _examine(gather(options, cleanup, ran=ran), children)
        # Late, because pictures are not needed for anything else.
        from zoodoctor.verification.toolchain import find_toolchain
        from zoodoctor.verification.trial import try_out

        tools = find_toolchain(options, verifying, children)
        choice = ReleaseChoice(tools.release, "the converter that verify runs", tools.release, False, tools.converter)
        facts = gather(replace(options, openvino=str(tools.release)), cleanup, choice)
        trial = try_out(facts.conversion, facts.workspace, options.outputs, tools, verifying, children)
        report = _examine(facts, children, trial, verifying)
        if not trial.verification.converted and not trial.script and not report.exit_status:
            advice = (finding.fix.summary for finding in report.findings[:1] if isinstance(facts.model, KerasModel))
            raise Refusal(
                sentences(f"There is nothing to verify in {options.path}.", trial.verification.summary, *advice)
            )
        return report


def gather(options: Options, cleanup: ExitStack, choice: ReleaseChoice | None = None, ran: Ran | None = None) -> Case:
    """What the files and the log say, before anything is tried or any command is written."""
    python, environment, shell = stated_python(options), read_environment(options.environment), local_shell(options)
    execution, environment = (ran.execution, ran.environment or environment) if ran else (None, environment)
    workspace = None if options.path is None else open_workspace(options.path, options, cleanup)
    log = None if options.log is None else _read_log(options.log, execution)
    run = log.runs[0] if log else None
    choice = choice or choose_release(options, run, environment)
    jsons = find_jsons(options, run, workspace, choice.release)
    subjects = find_subjects(workspace, run, choice, jsons, options, shell, environment) if workspace else []
    choice = subjects[0].choice or choice if subjects else choice
    return Case(options, environment, shell, choice, python, workspace, log, run, tuple(jsons), tuple(subjects))


def _read_log(path: str, execution: Execution | None) -> Log:
    from zoodoctor.logs.reading import read_log  # late: a check seldom has a log

    return read_log(path, "the command's output" if execution else None, execution)


def _examine(
    facts: Case, children: Children, trial: Trial | None = None, verifying: VerifyOptions | None = None
) -> Report:
    fix, replaceable = facts.options.fix, dict(facts.options.replaceable)
    folder = OutputFolder(fix, replaceable, lambda: _input_paths(facts)) if fix else None
    with folder.turn() if folder else nullcontext():
        report, case = _judged(facts, children, folder, trial, verifying)
    if facts.options.reproducer is None:
        return report
    from .packing import with_packing

    return with_packing(report, case, children, trial)


def _judged(
    facts: Case, children: Children, folder: OutputFolder | None, trial: Trial | None, verifying: VerifyOptions | None
) -> tuple[Report, Case]:
    extra = verifying.converter_args if verifying else ()
    options, workspace = facts.options, facts.workspace
    writer = (
        CommandWriter(workspace, options, facts.shell, folder, children, extra, bool(verifying)) if workspace else None
    )
    log = trial.log if trial else facts.log
    case = replace(
        facts,
        subjects=tuple(map(writer.with_commands, facts.subjects)) if writer else (),
        log=log,
        run=log.runs[0] if log else None,
        verification=trial.verification if trial else None,
    )
    case, files = with_proved_command(case, trial, verifying, folder) if trial and verifying else (case, ())
    verdicts = judge(case)
    verdicts = replace(verdicts, findings=with_the_cure(verdicts.findings, case))
    safe = [*_actions(verdicts.findings, Applicability.SAFE), *(writer.actions if writer else ())]
    repairs = repair(
        [*safe, *files],
        _actions(verdicts.findings, Applicability.NEEDS_REVIEW),
        workspace.documents if workspace else (),
        folder,
        writer.reserved if writer else {},
    )
    return report_of(case, verdicts, repairs, writer.notices if writer else [], _input_paths(case)), case


def _actions(findings: list[Finding], applicability: Applicability) -> list[Action]:
    return [action for f in findings if f.fix.applicability is applicability for action in f.fix.action]


def _input_paths(case: Case) -> list[Path]:
    files = [*(case.workspace.cache.opened if case.workspace else ()), *(j.file for j in case.jsons if j.file)]
    return [file.path for file in files] + ([Path(case.options.log)] if case.options.log else [])
