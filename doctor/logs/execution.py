"""What is known of a run that zoodoctor started itself, and that a pasted log loses."""

import signal
from typing import NamedTuple


class Execution(NamedTuple):
    words: tuple[str, ...]
    status: int
    """The process's return code, which is negative for a signal."""
    folder: str

    @property
    def exit_status(self) -> int:
        """The status as a shell reports it."""
        return self.status if self.status >= 0 else 128 - self.status

    @property
    def was_interrupted(self) -> bool:
        return self.exit_status == 128 + signal.SIGINT

    @property
    def ending(self) -> str:
        if self.status >= 0:
            return f"The command exited with status {self.status}."
        names = {int(known): known.name for known in signal.Signals}
        return f"The command was ended by signal {-self.status} ({names.get(-self.status, 'unnamed')})."
