"""The replacement JSON that the user converts with."""

from typing import NamedTuple

from zoodoctor.base import paths
from zoodoctor.base.errors import Damaged
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.replacement import ReplacementJson, read_replacement_json


class GivenJson(NamedTuple):
    shown: str
    json: ReplacementJson | None
    file: File | None = None
    """None for a shipped file that is known by its name."""
    damage: Damaged | None = None

    @property
    def name(self) -> str:
        return paths.base_name(self.shown)


def read_given_json(file: File) -> GivenJson:
    if file.kind not in (Kind.REPLACEMENT_JSON, Kind.JSON, Kind.TEXT):
        return GivenJson(file.shown, None, file, Damaged(f"the file is {file.kind.value}"))
    try:
        return GivenJson(file.shown, read_replacement_json(file), file)
    except Damaged as damage:
        return GivenJson(file.shown, None, file, damage)
