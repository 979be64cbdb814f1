"""The facts that a report states about the model, the failed run and this machine."""

import platform
from collections.abc import Iterator

from .case import Case
from .command_line import CommandLine
from .diagnosis import Facts
from .project.models import Model
from .project.project import Project
from .prose import counted, dotted, listed
from .readers.files import Kind
from .readers.graph import shape_text
from .readers.ir import Ir, read_ir
from .readers.log.invocation import Tool
from .readers.log.run import Run
from .version import __version__

_UNKNOWN = "not in the log"
_MINOR_OUTPUTS = ("raw_", "detection_multi", "detection_anchor", "detection_feat")


def what_was_found(case: Case) -> Facts:
    facts: list[tuple[str, str]] = []
    if run := case.run:
        which = "the last of several runs; " if run.count > 1 else ""
        tool = "a run" if run.invocation.tool is Tool.OTHER else run.invocation.tool.value
        facts.append(("Log", f"{run.shown} ({which}{tool} {run.outcome.value})"))
    if project := case.project:
        facts += _model(case)
        facts += [("Found", found)] if (found := _contents(project)) else []
        facts += _data(project)
    if case.plan or (run and run.is_conversion) or case.options.openvino:
        python = f", under Python {dotted(case.python[0])}" if case.python else ""
        facts.append(("OpenVINO", f"{case.choice} ({case.choice.why}){python}"))
    if case.verification:
        facts.append(("Verified", f"{case.verification.subject}: {case.verification.summary}"))
    return tuple(facts)


def _model(case: Case) -> Iterator[tuple[str, str]]:
    model, export = case.model, case.export
    pipeline = (export.pipeline if export else None) or next(iter(case.project.pipelines if case.project else ()), None)
    detector = model.detector if model else None
    family = detector.family.value if detector else pipeline.family if pipeline else None
    if family == "SSD" and pipeline and "efficientnet" in pipeline.extractor:
        family = "EfficientDet"
    classes = (model.classes() if model and not pipeline else None) or (pipeline.num_classes if pipeline else None)
    size = pipeline.fixed_size if pipeline else detector.resized_size if detector else None
    resizer = pipeline.aspect_resizer if pipeline else None
    versions = [
        found.meta.tensorflow for found in (export.models if export else ()) if found.meta and found.meta.tensorflow
    ]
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


def _graph(model: Model) -> Iterator[tuple[str, str]]:
    served = model.served
    yield "Graph", model.file.shown + (f" ({counted(len(served.graph.nodes), 'node')})" if served else "")
    if served and served.outputs_are_certain:
        inputs = (f"{node.name} {node.dtype} {shape_text(node.shape)}" for node in served.graph.placeholders)
        yield "Inputs", listed(inputs) or "none"
        yield "Outputs", listed(sorted(served.outputs, key=lambda name: name.startswith(_MINOR_OUTPUTS)), 5)


def _contents(project: Project) -> str:
    irs = [(file, project.shelf.reading(file, read_ir)) for file in project.of_kind(Kind.IR)]
    parts = [(export.folder, "download" if export.is_download else "export") for export in project.exports]
    parts += [(folder, "training folder") for folder in project.training_folders]
    parts += [(pipeline.document.file.path, "training config") for pipeline in project.training.pipelines]
    if len(parts) == 1 and project.exports:
        parts = []
    for path, labels in project.training.label_maps.items():
        parts.append((path, f"label map, {counted(len(labels.items), 'item')}"))
    for file, ir in irs:
        if isinstance(ir, Ir):
            parts.append((file.path, f"IR version {ir.version}, {counted(len(ir.layers), 'layer')}"))
    parts += [(file.path, "Keras file") for file in project.of_kind(Kind.HDF5)]
    parts += [(file.path, "TensorFlow Lite model, not examined") for file in project.of_kind(Kind.TFLITE)]
    return listed((f"{project.shelf.inside(path)} ({what})" for path, what in parts), 8)


def _data(project: Project) -> Iterator[tuple[str, str]]:
    if datasets := list(project.training.datasets.values()):
        total, read = sum(dataset.records for dataset in datasets), sum(dataset.examined for dataset in datasets)
        share = f"all {total:,}" if read == total else f"a sample of {read:,} of {total:,}"
        yield "Records", f"{share} examples read, in {counted(len(datasets), 'file')}"


def failed_run_facts(case: Case) -> Facts:
    """What the bug templates of OpenVINO and TensorFlow ask for, as far as the log shows it."""
    run = case.run
    if run is None:
        return ()
    origin = run.origin
    command = case.logged_command or CommandLine(("...",), run.invocation.arguments.options)
    served = case.model.served if case.model else None
    framework = origin.tensorflow or (("2" if served.is_inlined else "1") if served else None)
    return (
        ("Program", run.invocation.tool.value),
        ("Operating system", origin.system or _UNKNOWN),
        ("Python", dotted(origin.python) if origin.python else _UNKNOWN),
        ("OpenVINO", _release(run)),
        ("Framework", f"TensorFlow {framework}" if framework else _UNKNOWN),
        (
            "Device",
            next((name for name in ("MYRIAD", "VPU", "GPU:0") if name in run.text), _UNKNOWN).removesuffix(":0"),
        ),
        ("Command", case.log_shell.join(command.words()) if case.logged_command or command.options else _UNKNOWN),
    )


def _release(run: Run) -> str:
    if run.origin.releases is None:
        return _UNKNOWN
    return f"{' to '.join(dict.fromkeys(map(str, run.origin.releases)))} (from its {run.origin.release_clue})"


def this_machine_facts(case: Case) -> Facts:
    environment = case.environment
    names = ("openvino", "openvino-dev", "numpy", "protobuf", "networkx", "object-detection", "tf-slim", "keras")
    packages = [environment.tensorflow, *(environment.packages.get(name) for name in names)]
    return (
        ("zoodoctor", __version__),
        ("Operating system", f"{platform.system()} on {platform.machine()}"),
        ("Python", platform.python_version()),
        (
            "Packages of --environment" if case.options.environment else "Packages",
            ", ".join(f"{p.name} {p.version}" for p in packages if p),
        ),
    )
