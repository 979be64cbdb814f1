"""What a trial changes in the report: the command is the one that was proved, or none."""

from dataclasses import replace

from zoodoctor.base import paths
from zoodoctor.base.options import VerifyOptions
from zoodoctor.base.prose import listed, sentences
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Finding, Fix, Severity
from zoodoctor.repairs.actions import FileSet, NewFile
from zoodoctor.repairs.folder import OutputFolder
from zoodoctor.repairs.repairing import read_content
from zoodoctor.verification.result import Trial
from zoodoctor.verification.script import SCRIPT_NAME

from .printed_command import DEFAULT_FIX_FOLDER


def with_proved_command(
    case: Case, trial: Trial, verifying: VerifyOptions, folder: OutputFolder | None
) -> tuple[Case, tuple[FileSet, ...]]:
    """And the files that --fix writes."""
    result, subject, files = trial.verification, case.subject, ()
    if subject is None:
        return case, files
    if folder and trial.files and (result.agree is not False or trial.script or result.converter != "ovc"):
        made = (*trial.files, *([NewFile("script", SCRIPT_NAME, trial.script)] if trial.script else []))
        places = folder.reserve_together({file.name: read_content(file) for file in made})
        files = (FileSet(tuple(replace(file, path=places[file.name]) for file in made), (SCRIPT_NAME,)),)
    if trial.script and folder:
        command = case.shell.join([case.shell.python, paths.not_a_flag(places[SCRIPT_NAME]), "ir"])
    elif trial.script:
        command = case.shell.join(_again(case, verifying))
    elif result.converter == "ovc" and not verifying.ir and (result.agree is False or trial.log):
        command, files = None, ()
    else:
        return case, files
    return replace(case, subjects=(replace(subject, command=command, ovc_command=None), *case.subjects[1:])), files


def _again(case: Case, verifying: VerifyOptions) -> list[str]:
    values = {
        "--signature": verifying.signature,
        "--outputs": ",".join(case.options.outputs),
        "--image": verifying.image,
        "--converter-python": verifying.converter_python,
        "--converter": verifying.converter,
        "--layout": verifying.layout if verifying.layout != "nhwc" else None,
    }
    words = [f"{flag}={value}" for flag, value in values.items() if value]
    words += [f"--converter-arg={word}" for word in verifying.converter_args]
    words += ["--detection-output"] * verifying.detection_output + ["--bgr"] * verifying.bgr
    return ["zoodoctor", "verify", paths.not_a_flag(case.options.path or "."), *words, "--fix", DEFAULT_FIX_FOLDER]


def with_the_cure(findings: list[Finding], case: Case) -> list[Finding]:
    """The leading fault's fix is the cure, which was tried, in place of advice that was not."""
    cure = case.verification.cure if case.verification else None
    if not (cure and cure.agree and findings and findings[0].severity is not Severity.NOTE and not findings[0].model):
        return findings
    fix = Fix(sentences(f"Use the cured IR: {listed(cure.steps, 9)}.", *cure.changes), case.command, converts=True)
    return [replace(findings[0], fix=fix), *findings[1:]]
