"""Wrapped, styled lines for a terminal. Nothing here reads markup, and no long word is ever broken."""

import sys
import textwrap

from rich.console import Console
from rich.text import Text

from .plain import printable

_WIDEST = 110


class Page:
    """Collects the lines, and prints them in one write."""

    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.width = max(30, min(self._console.width, _WIDEST))
        self._text = Text()

    def gap(self) -> None:
        self._text.append("\n")

    def verbatim(self, text: str, style: str = "") -> None:
        self._text.append(printable(text), style).append("\n")

    def paragraph(
        self, text: str, style: str = "", lead: str = "", lead_style: str = "", indent: int | None = None
    ) -> None:
        """`lead` starts the first line, and later lines are indented to `indent`, or past the lead."""
        lead, text = printable(lead), " ".join(printable(text).split())
        hanging = " " * (len(lead) if indent is None else indent)
        wrapper = textwrap.TextWrapper(
            self.width, "\0" * len(lead), hanging, break_long_words=False, break_on_hyphens=False
        )
        first, *rest = wrapper.wrap(text) or [""]
        first = first.lstrip("\0")
        if len(lead) + len(first) > self.width and len(lead) > len(hanging):
            wrapper.initial_indent = hanging
            first, rest = "", wrapper.wrap(text)
        self._text.append(lead if first else lead.rstrip(), lead_style).append("\n".join([first, *rest]), style).append(
            "\n"
        )

    def show(self) -> None:
        # Captured, because Rich would end the program by itself on a closed pipe.
        with self._console.capture() as captured:
            self._console.print(self._text, end="")
        if self._console.legacy_windows:
            self._console.print(self._text, end="")
        else:
            sys.stdout.write(captured.get())
