import re

from zoodoctor.kit import Case, CommandLine, Hit, Rule, Sign, Stage, Tool, Weight, clues


def _tidied(command: CommandLine, case: Case, hit: Hit) -> CommandLine | None:
    tidy = command
    for flag in ("--input_shape", "--mean_values", "--scale_values"):
        if value := command.value(flag):
            value = re.sub(r",(?=[\])])", "", re.sub(r"(?<=\d)\s+(?=[\d-])", ",", value.strip("'\"")).replace(" ", ""))
            tidy = tidy.set(flag, value if value[-1:] in ("]", ")") else f"[{value}]")
    return tidy if tidy != command else None


class MalformedArgument(Rule):
    """A value has bad syntax, was split by the shell at a space, or does not match the number of inputs."""

    id = "malformed-argument"
    stage = Stage.CONVERSION
    signs = (
        Sign(
            (
                'Input shape "{value}" cannot be parsed',
                "Wrong syntax to specify shape",
                "input value '{value}' is incorrect",
            ),
            "The converter cannot parse the input shape",
            "Write --input_shape as [1,300,300,3], in quotes, without spaces or a trailing comma; "
            "several are joined by commas. "
            'For ovc, write --input "name[1,300,300,3]".',
            command=clues.corrected(_tidied),
        ),
        Sign(
            (
                'Values "{value}" cannot be parsed',
                "Numbers of inputs and mean/scale values do not match",
                "Both --scale and --scale_values",
            ),
            "The mean or scale values are malformed, or are not one for each input",
            "Write --mean_values and --scale_values as [127.5,127.5,127.5], in quotes and without spaces, "
            "one for each name in --input.",
            command=clues.corrected(_tidied),
        ),
        Sign(
            (
                "Please provide each input layers with an input layer shape",
                "No or multiple placeholders in the model, but only one shape",
                "Both --input_shape and --batch were provided",
            ),
            "The shapes that were given do not match the model's inputs one to one",
            "Name every input in --input, and give --input_shape one shape for each, "
            "in the same order and without --batch.",
        ),
        Sign(
            ("Invalid requirement: '{value}'",),
            "The shell split the requirement {value} at a space",
            'Leave the spaces out of the brackets and quote the whole, as in "openvino-dev[tensorflow2,onnx]".',
            when=lambda _, hit: "[" in hit["value"] or "]" in hit["value"],
        ),
        Sign(
            ("unrecognized arguments:{value}",),
            "The converter was left with stray words: {value}",
            "Quote paths and bracketed values that hold spaces, and check each option's spelling against --help.",
            when=clues.tool_is(Tool.MODEL_OPTIMIZER),
            command=clues.corrected(_tidied),
            weight=Weight.WEAK,
        ),
    )
