"""The one run of a log that is judged, with the means to search it and quote it."""

import re
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

from zoodoctor.base import progress
from zoodoctor.base.errors import Refusal
from zoodoctor.base.evidence import Evidence
from zoodoctor.base.prose import clipped
from zoodoctor.converters.mo.flags import JSON_FLAGS
from zoodoctor.readers.files import open_regular

from .cleaning import cleaned
from .invocation import Invocation, Tool, read_invocation
from .lines import Line, Part, classified
from .origin import Origin, read_origin
from .runs import Outcome, Selection, last_run
from .skimming import Skimmer
from .source import Source
from .transcript import Hit, Transcript

_CONTEXT_LINES = 2
_BOILERPLATE = re.compile(
    r"\W*$|-+ (INTERNAL ERROR|END OF|DETAILED)|Unexpected exception happened\.$|Please (contact|verify)|Traceback"
    r"|It can happen due|Or because|Run Model Optimizer with|\d+$|check_requirements|No matching distribution"
)
_WRAPPER = re.compile(
    r"""Exception occurred during running replacer.*?>\)"?: ?|Error reported to Coordinator: <.*?>, """
)
_EXCEPTION_PATH = re.compile(r"^(?:[a-z_][\w]*\.)+(?=[A-Z]\w*(?::|$))")


class Run:
    def __init__(self, source: Source, selection: Selection, was_skimmed: bool) -> None:
        self.was_skimmed = was_skimmed
        self.shown = source.shown
        self.is_notebook = source.is_notebook
        self.was_cut_short = source.was_cut_short
        self.lines = selection.run.lines
        self.outcome = selection.run.outcome
        self.count = selection.count
        """How many runs the log holds; in a skimmed log, how many were seen."""
        self.earlier_failure = selection.earlier_failure
        self._settled_at = selection.run.settled_at
        self._was_utf16 = (source.encoding or "").startswith("utf-16")
        self._transcript = Transcript(self.lines)

    @cached_property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @cached_property
    def invocation(self) -> Invocation:
        return read_invocation(self._transcript, self.text)

    @cached_property
    def origin(self) -> Origin:
        return read_origin(self.text, self._was_utf16)

    @property
    def is_conversion(self) -> bool:
        return self.invocation.tool in (Tool.MODEL_OPTIMIZER, Tool.OVC)

    @property
    def says_no_json(self) -> bool:
        """From 2020.1 to 2021.4 the banner shows None even when --transformations_config was given."""
        if self.invocation.json or self.mentions(
            "Failed to match", "ObjectDetectionAPI.ObjectD", "block has been removed"
        ):
            return False
        return self.invocation.is_complete or any(flag in self.invocation.where for flag in JSON_FLAGS)

    @property
    def failed(self) -> bool:
        return self.outcome is Outcome.FAILED

    @property
    def may_have_failed(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.UNKNOWN)

    def find_all(self, *phrases: str, anywhere: bool = False) -> Iterator[Hit]:
        """In the order of the phrases."""
        for phrase in phrases:
            yield from self._transcript.find_all(phrase, anywhere)

    def find(self, *phrases: str, anywhere: bool = False) -> Hit | None:
        return next(self.find_all(*phrases, anywhere=anywhere), None)

    def mentions(self, *phrases: str) -> bool:
        """Anywhere at all: in frames, warnings and the command too."""
        return self.find(*phrases, anywhere=True) is not None

    def is_outlived(self, line: Line) -> bool:
        return line.number < self._settled_at

    @cached_property
    def failures(self) -> list[Line]:
        """The failure lines that say something, each message once."""
        distinct: dict[str, Line] = {}
        for line in self.lines:
            if line.part is Part.FAILURE and not self.is_outlived(line) and not _BOILERPLATE.match(line.message):
                distinct.setdefault(re.sub(r"^\w*(Error|Exception)( \(see.*?\))?: ", "", gist(line))[:100], line)
        return list(distinct.values())

    def quote(self, line: Line) -> Evidence:
        index = next(index for index, kept in enumerate(self.lines) if kept is line)
        around = self.lines[max(index - _CONTEXT_LINES, 0) : index + _CONTEXT_LINES + 1]
        near = [kept for kept in around if abs(kept.number - line.number) <= 2 * _CONTEXT_LINES]
        text = gist(line)
        if len(text) < 12 and line.part is Part.FAILURE and not line.message:
            text = next((gist(later) for later in self.lines[index + 1 : index + 2]), text)
        return Evidence(
            self.shown, line.number, clipped(text, 400), tuple((k.number, clipped(k.text, 400)) for k in near)
        )


def gist(line: Line) -> str:
    """A line without the logger's prefix and the wrappers that say nothing."""
    message = _EXCEPTION_PATH.sub("", line.message)
    return re.sub(r"\s*\t\s*", " ", _WRAPPER.sub("", message) or message).strip()


def read_log(path: str, shown: str | None = None) -> Run:
    if path == "-":
        if sys.stdin is None:
            raise Refusal("Standard input is closed.")
        return _read(sys.stdin.buffer, "standard input")
    # A shell's <(command) is a pipe with a writer; only a pipe that lies in a folder may block for ever.
    with open(path, "rb") if re.fullmatch(r"/dev/(fd/\d+|stdin)", path) else open_regular(Path(path), path) as stream:
        return _read(stream, shown or path)


def _read(stream: IO[bytes], shown: str) -> Run:
    progress.doing(f"Reading {shown}")
    source = Source(stream, shown)
    skimmer = Skimmer(source.chunks())
    selection = last_run(classified(cleaned(skimmer.lines())))
    return Run(source, selection, skimmer.has_skipped)
