"""A conversion command in the spelling of one release."""

import re

from .. import places
from ..command_line import CommandLine, Option
from .releases import Release

JSON_FLAGS = ("--transformations_config", "--tensorflow_use_custom_operations_config")
PIPELINE_FLAG = "--tensorflow_object_detection_api_pipeline_config"
UPDATE_FLAG = "--tensorflow_custom_operations_config_update"
SOURCE_FLAGS = ("--input_model", "-m", "-w", "--saved_model_dir", "--input_meta_graph")
OVC_CHANGES = (
    "Its outputs are TensorFlow's own (detection_boxes and so on), not one [1,1,N,7] DetectionOutput; it takes "
    "RGB; and runtimes before 2022.1 cannot read its IR."
)


def model_optimizer(release: Release, installation: str | None, python: str) -> tuple[str, ...]:
    """An installer's setupvars script puts mo_tf.py on the PATH."""
    if release.is_pip_package:
        return ("mo",)
    return (python, places.joined(installation, "mo_tf.py")) if installation else ("mo_tf.py",)


def shipped_path(name: str, release: Release, installation: str | None) -> str | None:
    """How a command names a shipped JSON, if the place of the release's files is known."""
    if release.is_pip_package:
        return f"front/tf/{name}"
    return places.joined(installation, "extensions", "front", "tf", name) if installation else None


def shape_sizes(shape: str) -> list[int]:
    """The numbers in a value of --input_shape."""
    return [int(size) for size in re.findall(r"-?\d{1,9}", shape)]


def for_release(command: CommandLine, release: Release) -> CommandLine:
    """Respell the flags that the release knows by another name, and drop those it has no use for."""
    wants_fp16 = (command.value("--data_type") or "").upper() in ("FP16", "HALF")
    compresses = command.has("--compress_to_fp16") and (command.value("--compress_to_fp16") or "t")[0] in "tT"
    if command.has("--data_type") and not release.knows_flag("--data_type"):
        command = command.set("--compress_to_fp16", str(wants_fp16), instead_of=("--data_type",))
    elif command.has("--compress_to_fp16") and not release.knows_flag("--compress_to_fp16"):
        command = command.set("--data_type", "FP16" if compresses else "FP32", instead_of=("--compress_to_fp16",))
    if (json := command.value(*JSON_FLAGS)) and not all(release.knows_flag(f) for f in JSON_FLAGS if command.has(f)):
        command = command.set(release.json_flag, json, instead_of=JSON_FLAGS)
    return command.without(*(option.flag for option in command.options if not release.knows_flag(option.flag)))


def as_ovc(command: CommandLine, program: tuple[str, ...] = ("ovc",), source: str | None = None) -> CommandLine:
    """What is left of a Model Optimizer command for ovc."""
    loose = [option.value for option in command.options if not option.flag and option.value]
    source = source or command.value(*SOURCE_FLAGS) or next(iter(loose), None)
    if source and places.base_name(source) == "saved_model.pb":
        source = places.parent(source)
    options = [option for option in command.options if option.flag in ("--output_model", "--output", "--verbose")]
    folder, name = command.value("--output_dir", "-o"), command.value("--model_name", "-n")
    if (folder or name) and not command.has("--output_model"):
        stem = name or re.sub(r"\.\w+$", "", places.base_name(source or "model"))
        options.append(Option("--output_model", places.joined(folder or ".", f"{stem}.xml")))
    inputs, shapes = command.value("--input") or "", (command.value("--input_shape") or "").replace(" ", "")
    if "," not in inputs and (inputs or shapes):
        options.append(Option("--input", inputs + shapes.replace("(", "[").replace(")", "]")))
    elif inputs:
        options.append(Option("--input", inputs))
    if precision := command.value("--data_type"):
        options.append(Option("--compress_to_fp16", str(precision.upper() in ("FP16", "HALF")), joined=True))
    options += [option for option in command.options if option.flag == "--compress_to_fp16"]
    checkpoint = command.value("--input_checkpoint")
    return CommandLine((*program, *filter(None, (source, checkpoint))), tuple(options))
