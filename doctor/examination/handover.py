"""What `verify` hands over: the files that --fix writes, and a command that was proven, or none."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path

from zoodoctor.base import paths
from zoodoctor.base.options import VerifyOptions
from zoodoctor.commands.release_choice import OVC
from zoodoctor.cures.script import SCRIPT_NAME, SOURCES_NAME
from zoodoctor.engine.subjects import Subject
from zoodoctor.measurements.verification import PrecisionCheck, Trial, Verdict
from zoodoctor.repairs.actions import FileSet, NewFile
from zoodoctor.repairs.folder import OutputFolder
from zoodoctor.repairs.repairing import read_content

from .printed_command import DEFAULT_FIX_FOLDER
from .sources import Sources

_KINDS = {"model.xml": "ir", "model.bin": "", "infer.py": "inference-script", "rest.pb": ""}


@dataclass(frozen=True)
class Handover:
    subjects: tuple[Subject, ...]
    files: tuple[FileSet, ...] = ()
    load_command: str | None = None


def hand_over(
    trial: Trial, subjects: tuple[Subject, ...], sources: Sources, verifying: VerifyOptions, folder: OutputFolder | None
) -> Handover:
    if not subjects:
        return Handover(subjects)
    result, shell, subject = trial.verification, sources.shell, subjects[0]
    places, files, load_command = {}, [], None
    if folder and trial.ir:
        files = [_reserve_ir_files(_list_files(trial, subject, sources, verifying, folder), folder)]
        places = {file.name: str(file.path) for file in files[0].files}
        if result.runtime is None or result.runtime.agrees:
            load_command = shell.join([shell.python, "-c", _write_loading(places, verifying, result.precision)])
    is_plain_wrong = result.converter == OVC and not verifying.ir and (result.verdict is Verdict.DIFFERS or trial.log)
    if SCRIPT_NAME in places:
        command = shell.join([shell.python, paths.escape_leading_dash(places[SCRIPT_NAME]), "ir"])
    elif trial.ir and (result.cure or subject.command is None):
        command = shell.join(_repeat_with_fix(sources, verifying))
    elif is_plain_wrong:
        command = None
    else:
        return Handover(subjects, tuple(files), load_command)
    return Handover((replace(subject, command=command, ovc_command=None), *subjects[1:]), tuple(files), load_command)


def place_ir(xml: Path, folder: OutputFolder) -> FileSet:
    files = [NewFile("ir", "model.xml", xml), NewFile("", "model.bin", xml.with_suffix(".bin"))]
    return _reserve_ir_files(files, folder)


def _reserve_ir_files(files: list[NewFile], folder: OutputFolder) -> FileSet:
    """An earlier IR's scripts are outdated only if this IR takes its place."""
    places = folder.reserve_together({file.name: read_content(file) for file in files})
    outdated = tuple(name for name in (SCRIPT_NAME, SOURCES_NAME, *_KINDS) if name not in places)
    is_renumbered = os.path.basename(places["model.xml"]) != "model.xml"
    return FileSet(tuple(replace(file, path=places[file.name]) for file in files), () if is_renumbered else outdated)


def _list_files(
    trial: Trial, subject: Subject, sources: Sources, verifying: VerifyOptions, folder: OutputFolder
) -> list[NewFile]:
    assert trial.ir is not None and sources.workspace is not None and subject.model is not None
    made = [
        NewFile(kind, name, trial.ir.with_name(name))
        for name, kind in _KINDS.items()
        if trial.ir.with_name(name).exists()
    ]
    if not trial.has_script:
        return made
    archive = sources.workspace.found.archive
    source = verifying.ir or (archive.path if archive else subject.model.path)
    defaults = {"source": source, "custom_objects": verifying.custom_objects}
    here = os.path.realpath(folder.path)
    text = json.dumps({key: os.path.relpath(os.path.realpath(path), here) for key, path in defaults.items() if path})
    return [
        *made,
        NewFile("script", SCRIPT_NAME, trial.ir.with_name(SCRIPT_NAME)),
        NewFile("", SOURCES_NAME, text + "\n"),
    ]


def _write_loading(places: dict[str, str], verifying: VerifyOptions, check: PrecisionCheck | None) -> str:
    if "infer.py" in places:
        return f'import runpy; infer = runpy.run_path({json.dumps(places["infer.py"])})["infer"]; print(infer)'
    # Some CPUs would choose bfloat16 by themselves.
    precision = verifying.precision or ("f32" if verifying.device in (None, "CPU") and not verifying.int8 else None)
    if check and check.is_lost and not check.mended:
        precision = "f32"
    arguments = [places["model.xml"], verifying.device or "CPU"]
    settings = [{"INFERENCE_PRECISION_HINT": precision}] if precision else []
    return f"import openvino as ov; print(ov.compile_model({', '.join(map(json.dumps, [*arguments, *settings]))}))"


def _repeat_with_fix(sources: Sources, verifying: VerifyOptions) -> list[str]:
    options = sources.options
    words = ["zoodoctor", "verify", paths.escape_leading_dash(options.path or "."), *verifying.list_arguments()]
    if options.outputs:
        words.append(f"--outputs={','.join(options.outputs)}")
    return [*words, "--fix", options.fix or DEFAULT_FIX_FOLDER]
