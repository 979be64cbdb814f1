import re
from collections.abc import Iterator
from dataclasses import replace

from zoodoctor.kit import (
    Case,
    Finding,
    Fix,
    Outcome,
    Part,
    Rule,
    Run,
    Severity,
    Stage,
    Tool,
    Weight,
    clipped,
    gist,
    logged_line,
    sentences,
)

_ALARMING = re.compile(r"(?i)\b(error|exception|failed|failure|fatal|cannot|can't|unable to|could not|not found)\b")
_HARMLESS = re.compile(
    r"(?i)Could not (load dynamic|find (TensorRT|cuda|the Inference))|Unable to register|Failed to import Inference"
    r"|cuInit|dlopen|dlerror|not a failure|could not (be )?transform|with id '.*' doesn't exist|libprotobuf|log.level"
    r"|caused by: \[|unable to load lib|cannot open shared object"
    r"|^(Cause|Instructions|Use |Please |If you|This |To |It is )"
    r"|Failed to find custom replacement|Unresolved object|Value in checkpoint could not|raise an? |an error in|#"
)


class UnexplainedFailure(Rule):
    """The run failed, and no rule explains why.

    zoodoctor quotes the lines that carry the failure and does not guess. A fuller log, or the model's files,
    often lets another rule speak; failing that, the HTML report holds what a maintainer will ask for.
    """

    id = "unexplained-failure"
    stage = Stage.UNKNOWN

    def in_log(self, case: Case, run: Run) -> Iterator[Finding]:
        if run.failed:
            marked = [line for line in run.lines if line.part in (Part.FAILURE, Part.TRACEBACK)]
            lines = run.failures or [line for line in run.lines if line.part is Part.SOURCE][-1:] or marked[-1:]
            title, severity = "The run failed, for a reason that zoodoctor does not know", Severity.ERROR
        elif run.outcome is Outcome.UNKNOWN:
            plain = (line for line in run.lines if line.part is Part.PLAIN and not line.text.startswith(("\t", "    ")))
            lines = [line for line in plain if _ALARMING.search(line.text) and not _HARMLESS.search(line.text)]
            title, severity = "These lines read like a failure that zoodoctor does not know", Severity.WARNING
        else:
            return
        if lines:
            lines = lines if len(lines) <= 4 else [*lines[:3], lines[-1]]
            # Whole, since the pass that a message is wrapped in may be the only clue.
            evidence = [replace(run.quote(line), text=clipped(line.message or line.text, 400)) for line in lines]
            # Names, paths and numbers differ between machines; the words of the message do not.
            fault = " ".join(re.findall(r"(?<!\S)[A-Za-z]+(?=[:,.]?(?:\s|$))", gist(lines[0]))[:12])
            yield self.finding(severity, title, evidence, _next_step(case, run), weight=Weight.LAST_RESORT, fault=fault)


def _next_step(case: Case, run: Run) -> Fix:
    files = "" if case.workspace else "Add --model with your model's folder, so that its files are examined too."
    ticket = "If it stays unexplained, attach the page that --html writes to a ticket."
    tool, command = run.invocation.tool, case.logged_command
    if not run.is_conversion:
        more = {Tool.PIP: "Run pip again with -v.", Tool.TRAINER: "Run the trainer with --alsologtostderr."}.get(tool)
        return Fix(sentences(more, "Keep the whole output, from the command on, with 2>&1.", files, ticket))
    if "Namespace(" in run.text:
        return Fix(sentences("This is already a debug log.", files, ticket))
    flags = "--verbose" if tool is Tool.OVC else case.release.debug_flags
    for flag in flags.split():
        name, _, value = flag.partition("=")
        command = command and command.set(name, value or None)
    summary = sentences(f"For a fuller log, convert again with {flags} and keep both output streams.", files, ticket)
    return Fix(summary, logged_line(case, command))
