"""ovc's command line."""

import re

from zoodoctor.base import paths
from zoodoctor.commands.command_line import CommandLine, Option
from zoodoctor.converters.request import Asked

OVC_CHANGES = (
    "Its outputs are TensorFlow's own (detection_boxes and so on), not one [1,1,N,7] DetectionOutput; it takes "
    "RGB; and runtimes before 2022.1 cannot read its IR."
)


def ovc_command(source: str, asked: Asked) -> CommandLine:
    if paths.base_name(source) == "saved_model.pb":
        source = paths.parent(source)
    options = []
    if asked.output_dir or asked.name:
        stem = asked.name or re.sub(r"\.\w+$", "", paths.base_name(source))
        options.append(Option("--output_model", paths.joined(asked.output_dir or ".", f"{stem}.xml")))
    inputs, shape = asked.inputs or "", (asked.shape or "").replace(" ", "")
    if "," not in inputs and (inputs or shape):
        options.append(Option("--input", inputs + shape.replace("(", "[").replace(")", "]")))
    elif inputs:
        options.append(Option("--input", inputs))
    if asked.outputs:
        options.append(Option("--output", asked.outputs))
    if asked.fp16 is not None:
        options.append(Option("--compress_to_fp16", str(asked.fp16), joined=True))
    return CommandLine(("ovc", source), tuple(options))
