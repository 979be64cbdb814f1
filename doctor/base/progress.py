"""A status line for work that turns out to be slow. The command line decides whether it is shown."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_DELAY_SECONDS = 1.0


class _Display:
    def __init__(self) -> None:
        self.text = "Examining"
        self.live: Any = None

    def start(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        columns = (
            SpinnerColumn("line"),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
        )
        live = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        live.add_task(self.text, total=None)
        live.start()
        self.live = live


_display: _Display | None = None


def announce(text: str, done: int = 0, total: int | None = None) -> None:
    """Say what the work is busy with, and how far it has come."""
    if _display is not None:
        _display.text = "".join(char if char.isprintable() else "?" for char in text)
        if _display.live:
            _display.live.update(_display.live.task_ids[0], description=_display.text, completed=done)
            _display.live.tasks[0].total = total


@contextmanager
def show_when_slow(enabled: bool) -> Iterator[None]:
    global _display
    if not enabled:
        yield
        return
    _display = display = _Display()
    timer = threading.Timer(_DELAY_SECONDS, display.start)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        if display.live:
            display.live.stop()
        _display = None
