from zoodoctor.base import paths
from zoodoctor.commands.command_line import CommandLine
from zoodoctor.commands.shell import Shell
from zoodoctor.engine.case import Case
from zoodoctor.engine.hypothesis import Hypothesis, Origin, Test
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.kit import clues
from zoodoctor.logs.dialect import Tool
from zoodoctor.logs.transcript import Hit

_FIX = "Pass a folder of your own with --output_dir (ovc: --output_model)."


def _write_elsewhere(command: CommandLine, case: Case, hit: Hit) -> CommandLine:
    folder = "C:\\Users\\Public\\ir" if case.log_shell is not Shell.POSIX else "/tmp/ir"
    if case.run and case.run.tool is Tool.OVC:
        return command.set("--output_model", paths.join(folder, "model.xml"))
    return command.set("--output_dir", folder, instead_of=("-o",))


class OutputDirNotWritable(Rule):
    """The converter may not write where the IR is to go.

    By default that is the working directory, which is often the read-only installation or a read-only container.
    """

    id = "output-dir-not-writable"
    stage = Stage.CONVERSION
    hypotheses = (
        Hypothesis(
            (
                "Output directory {path} is not writable",
                "Failed to create directory {path}. Permission denied",
                "Couldn't create directory [{path}]",
                "Can't open bin file: {path}",
                "Can't open xml file: {path}",
                'The directory "{path}" is not writable',
                'The "{path}" is not writable',
            ),
            "The converter cannot write to {path}",
            _FIX,
            Origin.SOLE,
            command=clues.correct_command(_write_elsewhere),
        ),
        Hypothesis(
            ("Permission denied: '{path}'", "Read-only file system: '{path}'"),
            "The converter cannot write {path}",
            _FIX,
            Origin.USUAL,
            tests=(
                Test(
                    "the file is the converter's output",
                    lambda case, hit: (
                        case.run and case.run.is_conversion and hit["path"].endswith((".bin", ".xml", ".mapping"))
                    ),
                ),
            ),
            command=clues.correct_command(_write_elsewhere),
        ),
        Hypothesis(
            (
                "PermissionDeniedError",
                "No space left on device",
                "Failed to rename...Access is denied",
                "There is not enough space on the disk",
            ),
            "The output cannot be written: {said}",
            "Write to a folder of your own that has room, and that no other program holds open.",
            Origin.USUAL,
            values=clues.quote_message,
        ),
    )
