"""The facts that a report states about the model, the failed run and this machine."""

import platform
import re
from collections.abc import Iterator

from zoodoctor.base.prose import counted, dotted, listed, sentences
from zoodoctor.commands.command_line import CommandLine
from zoodoctor.commands.shell import Shell
from zoodoctor.detection.detectors import detector_of
from zoodoctor.detection.heads import class_count
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Finding
from zoodoctor.engine.report import Facts
from zoodoctor.logs.dialect import Tool
from zoodoctor.logs.run import Run
from zoodoctor.models.formats.ir import IrModel
from zoodoctor.models.graph_model import GraphModel
from zoodoctor.models.model import Model
from zoodoctor.readers.installed import MAIN_PACKAGES
from zoodoctor.verification.result import Verification
from zoodoctor.version import __version__
from zoodoctor.watching.result import Observation
from zoodoctor.workspace.workspace import Workspace

from .ir_summary import ir_facts
from .training_summary import training_facts

_UNKNOWN = "not in the log"
_MINOR_OUTPUTS = ("raw_", "detection_multi", "detection_anchor", "detection_feat")


def what_was_found(case: Case, findings: list[Finding]) -> Facts:
    facts: list[tuple[str, str]] = []
    if case.options.examines_environment:
        return tuple(_describe_environment(case))
    if run := case.run:
        which = "of several runs, " if case.log and case.log.run_count > 1 else ""
        tool = "a run" if run.tool is Tool.OTHER else run.tool.value
        facts.append(("Log", f"{run.shown} ({which}{tool} {run.outcome.value})"))
    if workspace := case.workspace:
        facts += _model(case)
        facts += [("Found", found)] if (found := _contents(workspace, case.model)) else []
        facts += _others(case, findings)
        facts += training_facts(workspace)
    if (
        (case.conversion and case.conversion.converter)
        or case.plan
        or (run and run.is_conversion and run.origin.releases)
        or case.options.openvino
    ):
        python = f", under Python {dotted(case.python[0])}" if case.python else ""
        facts.append(("OpenVINO", f"{case.choice} ({case.choice.why}){python}"))
    if case.verification:
        facts += _describe_verification(case.verification)
    if case.inference and case.run and not case.run.is_conversion and case.run.tool is not Tool.TRAINER:
        facts += _describe_inference(case.inference)
    return tuple(facts)


def _describe_environment(case: Case) -> Iterator[tuple[str, str]]:
    environment, probes = case.environment, case.probes
    version = dotted(environment.python) if environment.python else "of an unknown version"
    yield "Python", version + (f" ({environment.interpreter})" if environment.interpreter else "")
    yield "CPU", platform.machine() + {True: ", with AVX", False: ", without AVX", None: ""}[probes.has_avx]
    packages = filter(None, map(environment.package, MAIN_PACKAGES))
    yield "Packages", ", ".join(f"{one.distribution} {one.version}" for one in packages) or "none that zoodoctor knows"
    if probes.imports:
        yield "Imports", ", ".join(f"{name} {'works' if works else 'fails'}" for name, works in probes.imports.items())
    yield (
        "Devices",
        "not known, since OpenVINO could not be run" if probes.devices is None else listed(probes.devices, 9) or "none",
    )


def _describe_inference(seen: Observation) -> Iterator[tuple[str, str]]:
    if seen.unchecked:
        yield "Fed", f"The inputs were not checked: {seen.unchecked}."
        return
    yield "Fed", f"{seen.fed}" + (f" ({seen.line.file}:{seen.line.line})" if seen.line else "")
    unknown = "not known, so the inputs were not checked against it. --reference names a program that is right."
    yield "Expected", f"{seen.expected} ({seen.evidence})" if seen.evidence else unknown


def _describe_verification(trial: Verification) -> Iterator[tuple[str, str]]:
    if trial.preprocessing:
        yield "Range", trial.preprocessing
    if binding := trial.best_comparison.binding:
        yield "Ports", f"original = IR: {listed(binding, 8)}"
    yield "Verified", sentences(f"{trial.subject}: {trial.summary}", trial.comparison.adaptation)
    if first := trial.first_divergence:
        yield "Diverges", sentences(f"first at {first.tensor} ({first.operation}).", first.why)
    if cure := trial.cure:
        steps = listed(cure.steps, 9)
        yield "Partial" if cure.is_partial else "Cure", sentences(f"{steps}.", cure.comparison.summary, *cure.changes)
    elif trial.attempts and not trial.agree:
        yield "No cure", next((one.outcome for one in trial.attempts if one.steps), trial.attempts[0].outcome)
    if trial.precision and trial.precision.precision != "int8":
        yield "Precision", trial.precision.summary
    if trial.runtime:
        yield "Runtime", f"OpenVINO {trial.runtime.version}: {trial.runtime.summary}"


def _model(case: Case) -> Iterator[tuple[str, str]]:
    model, export = case.graph, case.export
    pipeline = (export.pipeline if export else None) or next(
        iter(case.workspace.pipelines if case.workspace and not (case.subject and case.subject.name) else ()), None
    )
    detector = detector_of(model)
    family = detector.family.value if detector else pipeline.family if pipeline else None
    if family == "SSD" and pipeline and "efficientnet" in pipeline.extractor:
        family = "EfficientDet"
    classes = (class_count(detector) if not pipeline else None) or (pipeline.num_classes if pipeline else None)
    size = pipeline.fixed_size if pipeline else detector.resized_size if detector else None
    resizer = pipeline.aspect_resizer if pipeline else None
    versions = [found.tensorflow for found in (export.models if export else ()) if found.tensorflow]
    parts = [
        f"{family} ({pipeline.extractor})" if family and pipeline and pipeline.extractor else family,
        classes and counted(classes, "class", "classes"),
        f"{size[0]}x{size[1]}"
        if size
        else resizer and f"{resizer.string('min_dimension')} to {resizer.string('max_dimension')} pixels",
        versions and f"written by TensorFlow {versions[0]}",
        detector and detector.has_fixed_shape and "fixed input shape",
    ]
    if described := ", ".join(str(part) for part in parts if part):
        yield "Model", described
    if model:
        yield from _graph(model)
    elif case.model:
        yield from _other_format(case.model, "File" if described else "Model", case.shell)


def _other_format(model: Model, label: str, shell: Shell) -> Iterator[tuple[str, str]]:
    yield label, f"{model.file.shown} ({model.description})"
    yield from [("Inputs", listed(model.inputs, 8))] if model.inputs else []
    yield from [("Outputs", listed(model.outputs, 8))] if model.outputs else []
    if isinstance(model, IrModel) and model.content:
        yield from ir_facts(model, model.content, shell)


def _others(case: Case, findings: list[Finding]) -> Iterator[tuple[str, str]]:
    """A line for each further graph. The labels differ, since they are keys in the JSON."""
    views = [view for view in case.views[1:] if view.graph or (view.export and view.export.models)]
    for number, view in enumerate(views, 2):
        name = view.subject.name if view.subject else ""
        faults = listed(dict.fromkeys(finding.rule for finding in findings if finding.model == name))
        described = dict(_model(view)).get("Model")
        outcome = faults or ("no fault found" if view.graph else "cannot be read")
        view.subjects[0].release()
        yield f"Model {number}", f"{name}{f' ({described})' if described else ''}: {outcome}"


def _graph(model: GraphModel) -> Iterator[tuple[str, str]]:
    served = model.served
    yield "Graph", model.file.shown + (f" ({counted(len(served.graph.nodes), 'node')})" if served else "")
    if len(model.signatures) > 1:
        yield "Signature", listed(model.signatures, 8)
    if served and served.outputs_are_certain and not model.lacks_signature:
        yield "Inputs", listed(model.inputs) or "none"
        yield "Outputs", listed(sorted(served.outputs, key=lambda name: name.startswith(_MINOR_OUTPUTS)), 5)


def _contents(workspace: Workspace, described: Model | None) -> str:
    parts = [(export.folder, "download" if export.is_download else "export") for export in workspace.exports]
    parts += [(folder, "training folder") for folder in workspace.training_folders]
    parts += [(pipeline.document.file.path, "training config") for pipeline in workspace.training.pipelines]
    if len(parts) == 1 and workspace.exports:
        parts = []
    for path, labels in workspace.training.label_maps.items():
        parts.append((path, f"label map, {counted(len(labels.items), 'item')}"))
    parts += [(model.path, model.description) for model in workspace.other_models if model is not described]
    return listed((f"{workspace.cache.inside(path)} ({what})" for path, what in parts), 8)


def failed_run_facts(case: Case) -> Facts:
    """What the bug templates of OpenVINO and TensorFlow ask for, as far as the log shows it."""
    run = case.run
    if run is None:
        return ()
    origin = run.origin
    python = case.environment.python if run.execution and case.environment.interpreter else origin.python
    command = run.invocation.typed or case.logged_command or CommandLine(("...",), run.invocation.arguments.options)
    served = case.graph.served if case.graph else None
    framework = origin.tensorflow or (("2" if served.is_inlined else "1") if served else None)
    return (
        ("Program", run.tool.value),
        *([("Working directory", run.execution.folder), ("Ending", run.execution.ending)] if run.execution else ()),
        ("Operating system", origin.system or _UNKNOWN),
        ("Python", dotted(python) if python else _UNKNOWN),
        ("OpenVINO", _release(run)),
        ("Framework", f"TensorFlow {framework}" if framework else _UNKNOWN),
        (
            "Device",
            next(iter(re.findall(r"\b(MYRIAD|VPU|NPU|HDDL|GPU(?=[:.]\d|\]))", run.text)), _UNKNOWN),
        ),
        (
            "Command",
            case.log_shell.join(command.words()) if command.program != ("...",) or command.options else _UNKNOWN,
        ),
    )


def _release(run: Run) -> str:
    if run.origin.releases is None:
        return _UNKNOWN
    return f"{' to '.join(dict.fromkeys(map(str, run.origin.releases)))} (from its {run.origin.release_clue})"


def this_machine_facts(case: Case) -> Facts:
    environment = case.environment
    names = ("openvino", "openvino-dev", "numpy", "protobuf", "networkx", "object-detection", "tf-slim", "keras")
    packages = [environment.package("tensorflow"), *(environment.package(name) for name in names)]
    return (
        ("zoodoctor", __version__),
        ("Operating system", f"{platform.system()} on {platform.machine()}"),
        ("Python", platform.python_version()),
        (
            "Packages of the Python that ran"
            if case.run and case.run.execution and environment.interpreter
            else "Packages of --environment"
            if case.options.environment
            else "Packages",
            ", ".join(f"{p.name} {p.version}" for p in packages if p),
        ),
    )
