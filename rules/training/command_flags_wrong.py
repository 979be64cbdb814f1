import re

from zoodoctor.kit import Case, CommandLine, Hit, Rule, Sign, Stage, Weight, clues

_ONE_LINE = "Type the command on one line, each flag as --name=value with two plain dashes."


def _retyped(command: CommandLine, case: Case, hit: Hit) -> CommandLine | None:
    words = [re.sub(r"^([\w-]+)==+", r"\1=", re.sub(r"^\\?[–—-]+(?=[a-z]{3})", "--", word)) for word in command.words()]
    return CommandLine.of(words) if words != command.words() else None


class CommandFlagsWrong(Rule):
    """A flag that the script needs never arrived.

    Line continuations were pasted into one line, the dashes are typographic, or the names come from another revision.
    Unknown flags are often ignored without a word.
    """

    id = "command-flags-wrong"
    stage = Stage.CONFIG
    signs = (
        Sign(
            (
                "Flag --{name} must have a value other than None",
                "Flag --{name} must be specified",
                "AssertionError: {name} is missing",
                "Missing value for flag --{name}",
            ),
            "The script did not receive --{flag}",
            f"Give --{{flag}}. {_ONE_LINE}",
            when=lambda _, hit: len(hit["name"]) < 60,
            values=lambda _, hit: {"flag": hit.word("name").strip("`")},
            command=clues.corrected(_retyped),
        ),
        Sign(
            ("You must supply the path to save to with --output_file",),
            "This is slim's export_inference_graph.py, not the Object Detection API's script of the same name",
            "Run object_detection/export_inference_graph.py, with --pipeline_config_path, "
            "--trained_checkpoint_prefix and --output_directory.",
            avoid="Adding --output_file. That writes a classifier's graph without weights.",
        ),
        Sign(
            ("Unknown command line flag '{name}'", "FATAL Flags parsing error:{name}"),
            "The script does not accept its flags: {name}",
            f"Compare them with the script's --help. {_ONE_LINE}",
            weight=Weight.LIKELY,
        ),
        Sign(
            ("NotFoundError: ={path}", "failed to Create/Open: ={path}"),
            "A flag has a doubled =, so that its path starts with one",
            _ONE_LINE,
            command=clues.corrected(_retyped),
        ),
    )
