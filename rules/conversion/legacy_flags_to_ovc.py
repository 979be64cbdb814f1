import re

from zoodoctor.case import Case
from zoodoctor.command_line import CommandLine
from zoodoctor.converters import commands
from zoodoctor.prose import listed
from zoodoctor.readers.log.invocation import Tool
from zoodoctor.readers.log.transcript import Hit
from zoodoctor.rule import Rule, Sign, Stage
from zoodoctor.rules import clues


def _for_ovc(case: Case, hit: Hit) -> CommandLine | None:
    typed = case.run.invocation.typed if case.run else None
    if typed is None:
        return None
    return commands.as_ovc(typed, typed.program[:1], next(iter(typed.program[1:]), None))


class LegacyFlagsToOvc(Rule):
    """A Model Optimizer command was given to ovc, which is another tool with few options.

    It reads neither a JSON nor a pipeline.config, takes the model as a plain argument, and leaves mean, scale and
    channel order to the application.
    """

    id = "legacy-flags-to-ovc"
    stage = Stage.CONVERSION
    signs = (
        Sign(
            ("unrecognized arguments:{flags}", "Unrecognized argument:{flags}"),
            "ovc does not take Model Optimizer's options ({rejected})",
            'Run `ovc MODEL --output_model OUT.xml`, with a shape as --input "name[1,300,300,3]". Drop the JSON and '
            "pipeline.config, and move mean, scale and channel order to the preprocessing API or the application.",
            when=lambda case, hit: clues.tool_is(Tool.OVC)(case, hit) or "Unrecognized argument:" in hit.line.text,
            values=lambda _, hit: {
                "rejected": listed(re.findall(r"(?<!\S)--\w+", hit["flags"]) or [hit.word("flags")])
            },
            command=_for_ovc,
        ),
    )
