"""Everything known about one examination. Each fact is read once, on first use."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from .command_line import CommandLine
from .conversion.choices import ReleaseChoice, choose_release, local_shell, stated_python
from .conversion.given_json import GivenJson, find_jsons
from .conversion.plan import Plan
from .conversion.subject import choose_export, choose_model, contradiction
from .converters import commands
from .converters.releases import Python, Release
from .diagnosis import Verification
from .errors import Refusal
from .finding import Evidence
from .options import Options
from .project.discovery import discover
from .project.models import Export, Model
from .project.project import Project
from .readers.files import Kind
from .readers.installed import Environment, read_environment
from .readers.log.invocation import Tool
from .readers.log.run import Run, read_log
from .shell import Shell


class Case:
    def __init__(self, options: Options, cleanup: ExitStack) -> None:
        self.options = options
        self.stated_python = stated_python(options)
        self.project = None if options.path is None else _open_project(options.path, options, cleanup)
        self.run: Run | None = None if options.log is None else read_log(options.log)
        self.choice: ReleaseChoice = choose_release(options, self.run, self.environment)
        self.release: Release = self.choice.release
        self.jsons: list[GivenJson] = find_jsons(options, self.run, self.project, self.release)
        self.verification: Verification | None = None
        """What `verify` measured."""

    @property
    def input_paths(self) -> list[Path]:
        files = [
            *(self.project.shelf.opened if self.project else ()),
            *(given.file for given in self.jsons if given.file),
        ]
        return [file.path for file in files] + ([Path(self.options.log)] if self.options.log else [])

    @cached_property
    def environment(self) -> Environment:
        return read_environment(self.options.environment)

    @property
    def python(self) -> tuple[Python, str] | None:
        """The Python that will run the converter, and how that is known."""
        if self.stated_python:
            return self.stated_python, "given with --python"
        if self.run and self.run.origin.python:
            return self.run.origin.python, "from the log's paths"
        if "openvino-dev" in self.environment.packages and self.environment.python:
            return self.environment.python, "the one Model Optimizer is installed in"
        return None

    @cached_property
    def export(self) -> Export | None:
        return choose_export(self.project, self.run) if self.project else None

    @cached_property
    def model(self) -> Model | None:
        return choose_model(self.export) if self.export else None

    @cached_property
    def log_contradiction(self) -> Evidence | None:
        """The line that shows the log to be about another model."""
        return contradiction(self.run, self.model) if self.run and self.model else None

    @cached_property
    def plan(self) -> Plan | None:
        if self.export is None or self.model is None:
            return None
        is_logs_json = self.options.config is None and self.log_contradiction is not None
        return Plan(self.export, self.model, self.choice, [] if is_logs_json else self.jsons)

    @property
    def means_to_convert(self) -> bool:
        """Without a sign of this, a download or a trainer's own export is not blamed for being unconvertible."""
        return bool(self.options.openvino or self.options.config or (self.run and self.run.is_conversion))

    @cached_property
    def shell(self) -> Shell:
        """For commands with local paths."""
        return local_shell(self.options)

    @property
    def log_shell(self) -> Shell:
        """For commands that go back to the machine of the log."""
        return (self.run.origin.shell if self.run and not self.options.shell else None) or self.shell

    @cached_property
    def logged_command(self) -> CommandLine | None:
        """The run's whole command, as typed or rebuilt from the converter's banner."""
        if self.run is None:
            return None
        invocation = self.run.invocation
        if invocation.typed:
            return invocation.typed
        if invocation.tool is not Tool.MODEL_OPTIMIZER or not invocation.source:
            return None
        program = commands.model_optimizer(self.release, self.run.origin.installation, self.log_shell.python)
        command = CommandLine(program, invocation.arguments.options)
        return commands.for_release(command, self.release) if self.choice.earliest == self.release else command


def _open_project(path: str, options: Options, cleanup: ExitStack) -> Project:
    if not path:
        raise Refusal("The path is empty.")
    project = Project(discover(path, cleanup), options)
    if options.pipeline_config is not None and project.given_pipeline is None:
        kind = project.shelf.file_named(options.pipeline_config).kind
        hint = " You meant --config." if kind is Kind.REPLACEMENT_JSON else ""
        raise Refusal(f"{options.pipeline_config} is {kind.value}, not a pipeline.config.{hint}")
    if project.is_recognisable:
        return project
    if named := project.found.named:
        hint = " If it is a log, use `zoodoctor log`." if named.kind is Kind.TEXT else ""
        raise Refusal(f"{path} is {named.kind.value}: no TensorFlow model, config, label map, record or IR.{hint}")
    unread = "".join(f" {reason}" for reason in list(project.found.passed_over.values())[:3])
    raise Refusal(f"{path} holds no graph, checkpoint, pipeline.config, label map, record or IR.{unread}")
