"""How one tool writes its log. The dialects know no cause."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


class Tool(Enum):
    MODEL_OPTIMIZER = "Model Optimizer"
    OVC = "ovc"
    RUNTIME = "the OpenVINO runtime"
    TRAINER = "the trainer"
    EXPORTER = "the exporter"
    PIP = "pip"
    OTHER = "another program"


class Part(Enum):
    """What part a line plays. Where several patterns fit a line, the first part here is its own."""

    SUCCESS = auto()
    TRACEBACK = auto()
    CHAIN = auto()
    INTERRUPT = auto()
    BANNER = auto()
    CELL = auto()
    """The start of a notebook's cell."""
    PROGRESS = auto()
    QUIET = auto()
    """A warning, a notice or a debug line."""
    FAILURE = auto()
    SOURCE = auto()
    """A traceback's frame or a line of code, which may quote a message that was never printed."""
    COMMAND = auto()
    DEATH = auto()
    """A kill, a signal or a non-zero status."""
    PLAIN = auto()


@dataclass(frozen=True)
class Dialect:
    """Every text here is a regular expression. Those in `lines` are verbose, and match at the start of a line."""

    tool: Tool = Tool.OTHER
    programs: str = ""
    """The names that the tool is called by."""
    clues: str = ""
    """A pattern that shows, anywhere in a run, that this tool wrote it."""
    lines: Mapping[Part, str] = field(default_factory=dict)
    deaths: str = ""
    """A pattern for a killed process. It matches anywhere in a line, in any case."""
    fatal: str = ""
    """A failure after which the tool stops."""
    starts: str = ""
    """What it prints when it starts."""
    wrappers: str = ""
    """Words around a failure's message that say nothing of its cause."""
    subject_flags: tuple[str, ...] = ()
    """The options that name what it works on."""
    flags: tuple[str, ...] = ()
    """The options that may be printed back from a log. Those that load code are not among them."""
    landmarks: tuple[str, ...] = ()
    """Plain words by which its failures and successes are found in the middle of a long log."""
