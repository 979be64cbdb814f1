"""Commands to paste, with what must be said about them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    steps: tuple[tuple[str, ...], ...] = ()
    remark: str = ""
    """It follows the fix's own words. Versions are named only here, so that text and command agree."""

    @property
    def changes_environment(self) -> bool:
        return any("pip" in step or "venv" in step for step in self.steps)
