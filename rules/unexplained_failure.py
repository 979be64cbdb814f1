import re
from collections.abc import Iterator

from zoodoctor.base import paths
from zoodoctor.base.prose import clip_text, join_sentences
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Fix, Severity
from zoodoctor.engine.hypothesis import Claim, Origin
from zoodoctor.engine.rule import Rule, Stage, make_advice, prefer_cure
from zoodoctor.logs.dialect import Part, Tool
from zoodoctor.logs.failures import extract_gist
from zoodoctor.logs.lines import Line
from zoodoctor.logs.run import Run
from zoodoctor.logs.runs import Outcome

_ALARMING = (
    r"(?i)\b(error|exception|failed|failure|fatal|cannot|can't|can not|unable to|could not|not found"
    r"|unsupported|not supported|does ?n[o']t exist|no such|invalid|denied|refused|is missing|must be|mismatch"
    r"|incompatible|usage:)\b|\w(Error|Exception): "
)
_HARMLESS = (
    r"(?i)Could not (load dynamic|find (TensorRT|cuda|the Inference))|Unable to register|Failed to import Inference"
    r"|cuInit|dlopen|dlerror|not a failure|could not (be )?transform|with id '.*' doesn't exist|libprotobuf|log.level"
    r"|caused by: \[|unable to load lib|cannot open shared object|\b(0|no|without) (errors?|fail)|error.(rate|bar)"
    r"|^(Cause|Instructions|Use |Please |If you|This |To |It is )|(square|squared|absolute|mean|test|train\w*"
    r"|val\w*) error"
    r"|Failed to find custom replacement|Unresolved object|Value in checkpoint could not|raise an? |an error in|#"
)
_TICKET = "If it stays unexplained, attach the page that --html writes to a ticket."
_DEVICES = r"\b(GPU|NPU|MYRIAD|VPU|HDDL|FPGA|GNA)\b"


class UnexplainedFailure(Rule):
    """The run failed, and no rule explains why.

    zoodoctor says which stage and tool failed, quotes the line that carries the cause, and does not guess. A fuller
    log, or the model's files, often lets another rule speak; failing that, the HTML report holds what a maintainer
    will ask for.
    """

    id = "unexplained-failure"
    stage = Stage.UNKNOWN
    names_a_cause = False

    def in_log(self, case: Case, run: Run) -> Iterator[Claim]:
        stage, step = _name_stage(run)
        if run.failed:
            lines = [failure.cause_line for failure in run.telling_failures or run.failures[-1:]] or run.lines[-1:]
        else:
            lines = _list_alarming_lines(run)
        if not lines:
            return
        if len(lines) > 4:
            lines = [*lines[:3], lines[-1]]
        gist = extract_gist(lines[0])
        severity, title = Severity.WARNING, "These lines read like a failure that zoodoctor does not know"
        if run.failed:
            severity = Severity.ERROR
            title = f"{stage} failed, for a reason that zoodoctor does not know: {clip_text(gist, 160)}"
        # Names, paths and numbers differ between machines; the words of the message do not.
        words = " ".join(re.findall(r"(?<!\S)[A-Za-z]+(?=[:,.]?(?:\s|$))", gist)[:12])
        fix = prefer_cure(case, _suggest_next_step(case, run, step))
        yield Claim(self.make_finding(severity, title, map(run.quote, lines), fix, dedup_key=words), Origin.ANY)


def _list_alarming_lines(run: Run) -> list[Line]:
    if run.outcome is Outcome.INTERRUPTED:
        return []
    # An indented line belongs to the one above, unless the excerpt itself was indented a little.
    indents = ("\t", "    ") if run.outcome is Outcome.UNKNOWN else ("\t", " ")
    plain = (line for line in run.lines if line.part is Part.PLAIN and not line.text.startswith(indents))
    alarming = (line for line in plain if re.search(_ALARMING, line.text) and not re.search(_HARMLESS, line.text))
    return [line for line in alarming if not run.recovered_after(line)]


def _name_stage(run: Run) -> tuple[str, str]:
    """Return what failed, and that stage's next step."""
    if run.tool is Tool.RUNTIME:
        if device := re.search(_DEVICES, run.text):
            return (
                f"Running on {device[1]} in the OpenVINO runtime",
                "Try the device CPU: if that works, the model is sound, and the device's plug-in or driver is not.",
            )
        if run.mentions("read_model", "read_network", "ReadNetwork"):
            return (
                "Reading the model in the OpenVINO runtime",
                "Run `zoodoctor check` on the XML, with --openvino for this runtime.",
            )
        return (
            "Running the model in the OpenVINO runtime",
            "Try `benchmark_app -m MODEL -d CPU`: if that works, the fault is in how the application feeds or reads "
            "it.",
        )
    if run.has_died and len(run.telling_failures) == 1:
        step = (
            "The program was ended from outside, or crashed in native code. Look at `dmesg` and the job's "
            "memory and time limits."
        )
    elif run.failures and run.failures[-1].last_frame and run.failures[-1].last_frame.package is None:
        frame = run.failures[-1].last_frame
        step = f"It was raised in your own code, in {paths.get_base_name(frame.path) or 'the last frame'}; start there."
    else:
        step = {
            Tool.PIP: "Run pip again with -v, in a new environment.",
            Tool.TRAINER: "Run `zoodoctor check` on the project, which reads its config and records.",
            Tool.EXPORTER: "Run `zoodoctor check` on the training folder, with the config that was trained with.",
        }.get(run.tool, "")
    stages = {
        Tool.PIP: "Installing with pip",
        Tool.TRAINER: "Training",
        Tool.EXPORTER: "The export",
        Tool.OTHER: "The run",
    }
    return stages.get(run.tool, f"The conversion with {run.tool.value}"), step


def _suggest_next_step(case: Case, run: Run, step: str) -> Fix:
    files = "" if case.workspace else "Add --model with your model's folder, so that its files are examined too."
    rerun = (
        "" if run.execution else "`zoodoctor run -- COMMAND` also sees the whole command, its status and its packages."
    )
    if not run.is_conversion or "Namespace(" in run.text:
        return Fix(join_sentences(step, files, rerun, _TICKET))
    # --silent takes a value only from 2022.3 on, and earlier releases reject one.
    flags = "--verbose" if run.tool is Tool.OVC else case.target.earliest.debug_flags
    flags = "--log_level=DEBUG" if run.tool is Tool.MODEL_OPTIMIZER and case.target.is_default else flags
    command = case.logged_command
    for name, _, value in (flag.partition("=") for flag in flags.split()):
        command = command and command.set(name, value or None)
    summary = join_sentences(
        step, f"For a fuller log, convert again with {flags} and keep both output streams.", files, rerun, _TICKET
    )
    return make_advice(case, summary, command)
