"""The command behind a run: as it was typed, or rebuilt from the banner of arguments."""

import re
from dataclasses import dataclass
from enum import Enum

from zoodoctor.base import paths
from zoodoctor.commands import shell
from zoodoctor.commands.command_line import CommandLine, Option
from zoodoctor.converters.mo.flags import JSON_FLAGS, PIPELINE_FLAG, SOURCE_FLAGS, UPDATE_FLAG

from .lines import PROMPT, Line, Part
from .transcript import Transcript

_BANNER = {
    "Path to the Input Model": "--input_model",
    "Path for generated IR": "--output_dir",
    "IR output name": "--model_name",
    "Batch": "--batch",
    "Input layers": "--input",
    "Output layers": "--output",
    "Input shapes": "--input_shape",
    "Mean values": "--mean_values",
    "Scale values": "--scale_values",
    "Scale factor": "--scale",
    "Precision of IR": "--data_type",
    "Reverse input channels": "--reverse_input_channels",
    "Input model in text protobuf format": "--input_model_is_text",
    "Update the configuration file with input/output node names": UPDATE_FLAG,
    "Use configuration file used to generate the model with Object Detection API": PIPELINE_FLAG,
    "Use the config file": JSON_FLAGS[1],
    "Use the transformations config file": JSON_FLAGS[0],
}
_FROM_NAMESPACE = (
    *_BANNER.values(),
    "--saved_model_dir",
    "--saved_model_tags",
    "--input_meta_graph",
    "--input_checkpoint",
)
_UNSET = ("None", "False", "Not specified", "()", "FP32", "float", "- ")
_CONTINUED = re.compile(r"\s+[\\^`]$|(?<=\S)\\$")
_SHELL_SYNTAX = re.compile(r"\s(?:\d?>>?|\|\|?|&&|&>|;)(?:\s|&).*")


class Tool(Enum):
    MODEL_OPTIMIZER = "Model Optimizer"
    OVC = "ovc"
    TRAINER = "the trainer"
    EXPORTER = "the exporter"
    PIP = "pip"
    OTHER = "another program"


_TOOLS = (
    (Tool.OVC, r"\bovc\b(?! or| repr)(?<!transition.ovc)|\[--output_model "),
    (Tool.MODEL_OPTIMIZER, r"Model Optimizer|model.optimizer|\bmo(_\w+)?\.py|^mo |tools.mo\b|running replacer"
                           r"|\[ ?SUCCESS|Cannot infer shapes|Failed to match nodes|FRAMEWORK ERROR"
                           r"|cannot be converted to"),
    (Tool.EXPORTER, r"export_inference_graph|exporter(_main_v2|_lib_v2)?\.py|export_tflite"),
    (Tool.TRAINER, r"\btrain(er)?\.py|model_main|model_lib|global step \d|Coordinator"),
    (Tool.PIP, r"\bpip[\d.]* install|^Collecting |satisfies the requirement"),
)  # fmt: skip


@dataclass(frozen=True)
class Invocation:
    tool: Tool
    typed: CommandLine | None
    typed_at: Line | None
    arguments: CommandLine
    """Every argument that the log gives away; what was typed comes first."""
    where: dict[str, Line]
    """The line that shows each argument, or shows that it was not given."""
    is_complete: bool
    """Whether an argument that is absent here was really not given."""

    @property
    def json(self) -> str | None:
        return self.arguments.value(*JSON_FLAGS)

    @property
    def source(self) -> str | None:
        positional = self.typed.program[1:2] if self.typed and self.tool is Tool.OVC else ()
        return self.arguments.value(*SOURCE_FLAGS) or next(iter(positional), None)


def read_invocation(transcript: Transcript, text: str) -> Invocation:
    typed, typed_at = _typed(transcript.lines)
    found: dict[str, str | None] = {}
    where: dict[str, Line] = {}
    for label, flag in _BANNER.items():
        for hit in transcript.find_all(f"- {label}:{{value}}", anywhere=True):
            where[flag] = hit.line
            found[flag] = re.sub(r"\s+- [A-Z].*", "", hit["value"])
    namespace = next(transcript.find_all("Namespace({values}", anywhere=True), None)
    for flag in _FROM_NAMESPACE if namespace else ():
        if namespace and (match := re.search(rf"\b{flag[2:]}=(?:'([^']*)'|(\w+))", namespace["values"])):
            where.setdefault(flag, namespace.line)
            found[flag] = (match[1] or match[2] or "None").replace("\\\\", "\\")
    given = {flag: value for flag, value in found.items() if value and not value.startswith(_UNSET)}
    source = given.get("--input_model")
    if given.get("--model_name") in ("saved_model", source and paths.base_name(source).rpartition(".")[0]):
        given.pop("--model_name", None)
    if given.get("--output_dir", "").endswith(("/.", "\\.")):
        del given["--output_dir"]
    options = [Option(flag, None if value == "True" else value) for flag, value in given.items()]
    if typed and typed_at:
        where = dict.fromkeys((option.flag for option in typed.options), typed_at) | where
    arguments = typed or CommandLine((), tuple(options))
    first_line = " ".join(typed.program) if typed else ""
    tool = next(
        (t for source in (first_line + " ", text) for t, clue in _TOOLS if re.search(clue, source, re.M)), Tool.OTHER
    )
    if typed and options and not typed.has(*SOURCE_FLAGS):  # a wrapper script was typed, and it ran the converter
        typed, arguments = None, CommandLine((), tuple(options))
    return Invocation(tool, typed, typed_at, arguments, where, bool(typed or namespace))


def _typed(lines: list[Line]) -> tuple[CommandLine | None, Line | None]:
    start = next((index for index, line in enumerate(lines) if line.part is Part.COMMAND), None)
    if start is None:
        return None, None
    text = re.sub(f"^{PROMPT}", "", lines[start].text)
    for line in lines[start + 1 : start + 60]:
        follows = re.match(r"\s*(--\w|-[a-z] |[–—]\w)", line.text)
        awaits_value = re.search(r"\s--\w+$", text) and line.part is Part.PLAIN and " " not in line.text.split(" -")[0]
        if not (
            follows or awaits_value or (_CONTINUED.search(text) and line.part is Part.PLAIN and ":" not in line.text)
        ):
            break
        text = f"{_CONTINUED.sub('', text)} {line.text.strip()}"
    words = shell.split(_SHELL_SYNTAX.sub("", re.sub(r"\s+[\\^`]$", "", text)))
    return CommandLine.of([word for word in words if word not in ("\\", "^", "`")]), lines[start]
