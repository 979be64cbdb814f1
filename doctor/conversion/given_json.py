"""Find the replacement JSON that the user converts with."""

import os
from dataclasses import dataclass
from pathlib import Path

from .. import places
from ..converters.releases import Release
from ..converters.shipped import SHIPPED_NAMES, shipped_json
from ..errors import Damaged, Refusal
from ..options import Options
from ..project.project import Project
from ..prose import nearest
from ..readers.files import File, Kind
from ..readers.log.run import Run
from ..readers.replacement import ReplacementJson, read_replacement_json
from ..readers.sniff import identify


@dataclass(frozen=True)
class GivenJson:
    shown: str
    json: ReplacementJson | None
    file: File | None = None
    """None for a shipped file that is known by its name."""
    damage: Damaged | None = None

    @property
    def name(self) -> str:
        return places.base_name(self.shown)


def find_jsons(options: Options, run: Run | None, project: Project | None, release: Release) -> list[GivenJson]:
    """The one that was given; else the one the log names; else all that lie in PATH."""
    if options.config is not None:
        return [_from_option(options.config, release)]
    lying = project.of_kind(Kind.REPLACEMENT_JSON) if project else []
    if project and (named := project.found.named) and named.path.suffix == ".json":
        lying = [named]
    if run is None or not run.is_conversion:
        return [_read(file) for file in lying]
    if (logged := run.invocation.json) is None:
        return [] if run.says_no_json else [_read(file) for file in lying]
    name = places.base_name(logged)
    if (
        os.path.isfile(logged)
        and (file := identify(Path(os.path.abspath(logged)), logged)).kind is Kind.REPLACEMENT_JSON
    ):
        return [_read(file)]
    if namesakes := [file for file in lying if file.name == name]:
        return [_read(namesakes[0])]
    return [GivenJson(name, shipped_json(name, release))] if name in SHIPPED_NAMES else []


def _from_option(text: str, release: Release) -> GivenJson:
    name = text.removeprefix("front/tf/")
    if not os.path.lexists(text):
        if name in SHIPPED_NAMES:
            return GivenJson(name, shipped_json(name, release))
        guess = nearest(places.base_name(text), SHIPPED_NAMES, 0.8)
        raise Refusal(
            f"{text} does not exist." + (f" For the file that Intel ships, write --config {guess}" if guess else "")
        )
    file = identify(Path(os.path.abspath(text)), text)
    if file.kind is Kind.PIPELINE_CONFIG:
        raise Refusal(f"{text} is a pipeline.config. --config takes the replacement JSON; you meant --pipeline-config.")
    return _read(file)


def _read(file: File) -> GivenJson:
    if file.kind not in (Kind.REPLACEMENT_JSON, Kind.JSON, Kind.TEXT):
        return GivenJson(file.shown, None, file, Damaged(f"the file is {file.kind.value}"))
    try:
        return GivenJson(file.shown, read_replacement_json(file), file)
    except Damaged as damage:
        return GivenJson(file.shown, None, file, damage)
