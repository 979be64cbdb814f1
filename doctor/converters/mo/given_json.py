"""The replacement JSON that the user converts with."""

from typing import NamedTuple

from zoodoctor.base import paths
from zoodoctor.base.errors import Damaged
from zoodoctor.readers.files import File, Kind
from zoodoctor.readers.replacement import ReplacementJson, read_replacement_json


class GivenJson(NamedTuple):
    display_path: str
    json: ReplacementJson | None
    file: File | None = None
    """The file, or None for a shipped JSON that is known only by its name."""
    damage: Damaged | None = None

    @property
    def name(self) -> str:
        return paths.get_base_name(self.display_path)


def read_given_json(file: File) -> GivenJson:
    if file.kind not in (Kind.REPLACEMENT_JSON, Kind.JSON, Kind.TEXT):
        return GivenJson(file.display_path, None, file, Damaged(f"the file is {file.kind.value}"))
    try:
        return GivenJson(file.display_path, read_replacement_json(file), file)
    except Damaged as damage:
        return GivenJson(file.display_path, None, file, damage)
