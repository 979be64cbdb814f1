"""What part each line of a log plays. Nothing here knows any cause."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from zoodoctor.base.prose import clipped

from .skimming import RawLine


class Part(Enum):
    PLAIN = auto()
    QUIET = auto()
    """A warning, a notice or a debug line."""
    SOURCE = auto()
    """A traceback's frame or a line of code, which may quote a message that was never printed."""
    FAILURE = auto()
    TRACEBACK = auto()
    CHAIN = auto()
    INTERRUPT = auto()
    SUCCESS = auto()
    PROGRESS = auto()
    COMMAND = auto()
    BANNER = auto()


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    text: str
    part: Part

    @property
    def message(self) -> str:
        """Without the logger's prefix."""
        return _LOGGER.sub("", self.text).strip()


_DEBUG_PREFIX = r"\[ ?\d{4}-[\d :,-]+\] ?\[ ?"
_ABSL = r"\d{4} [\d:.]+ +\d+ "
_LOGGER = re.compile(
    rf"^\s*(?:{_DEBUG_PREFIX}\w+ ?\] ?\[[^\]]*\]|\[ ?[A-Z ]{{4,16}}\]|[IWEF]{_ABSL}[\w.]+:\d+\]"
    r"|[A-Z]+:(?:tensorflow|absl|root):|\d{4}-[\d:. -]+: [IWEF] [\w/.]+:\d+\])"
)
PROMPT = (
    r"(?:\(\S+\) ?)*(?:PS [^>]{0,300}> ?|[A-Za-z]:\\[^>]{0,300}> ?"
    r"|\[?[\w.-]+@[\w.-]+[: ][^$#%]{0,300}[$#%] ?|[$%!+➜❯] ?)?"
    r"\s*(?:& |sudo (?:-E )?|[A-Z_]+=\S* )*"
)
_PROGRAMS = r"(?:python[\d.]*|py|pip[\d.]*|conda|mo|ovc|protoc|benchmark_app|\w+\.py)(?:\.exe)?"
_PARTS = {
    Part.SUCCESS: r"""
        .{0,60}?\[\ ?SUCCESS\ ?\] | Successfully\ installed | (?:[IW].{0,80}?)?(?:Finished\ training
        | Loss\ for\ final\ step | Writing\ pipeline\ config\ file | SavedModel\ written\ to | Assets\ written\ to
        | Successfully\ created\ the\ TFRecord)""",
    Part.TRACEBACK: r".{0,120}?Traceback\ \(most\ recent\ call\ last\)",
    Part.CHAIN: r"\s*(?:During\ handling\ of\ the\ above|The\ above\ exception\ was)",
    Part.INTERRUPT: r"KeyboardInterrupt",
    Part.BANNER: r"""
        \s*Model\ (?:Optimizer|Conversion)\ arguments: | \[\ ?INFO\ ?\]\ MO\ command\ line\ tool\ is\ considered""",
    Part.PROGRESS: r".{0,90}?(?:global\ step\ \d+:\ loss|\bloss\ =\ \S+,\ step\ =|Step\ \d+\ per-step\ time)",
    Part.QUIET: r"""
        ERROR:\ (?:\S+\ \S+\ (?:requires|has\ requirement)|pip's\ dependency\ resolver|After\ October)
        | error:\ XDG_RUNTIME_DIR | (?:ERROR:tensorflow:|E.{0,80}\]\ )={10}
        | E.{0,80}\]\ +(?:The\ [Pp]re-?process|Model\ Optimizer\ removes|Changing\ Const|The\ graph\ output
            |Use\ of\ dep)""",
    Part.FAILURE: rf"""
        \s*(?:{_DEBUG_PREFIX.replace(" ?", "[ ]?")}|\[\ ?)(?:FRAMEWORK\ |GENERAL_)?(?:ERROR|CRITICAL|FATAL)\ ?\]
        | E\d{{4}}\ [\d:.]+\ +\d+\ \w+\.py: | F\d{{4}}\ \d | [\d:.\ -]+:\ F\ | .{{0,80}}Error\ reported\ to\ Coordinator
        | \s*(?:E\ +)?(?:[\w.]{{1,120}}\.)?(?:\w{{0,60}}(?:Error|Exception|Failure)|error)(?::|\ \(see\ above|\s*$)
        | \s*(?:ERROR|FATAL|Error|Fatal|fatal)\b | \S+:\ error:\ | terminate\ called | Aborted\b
        | Windows\ fatal\ exception | Your\ session\ crashed | FrontEnd\ API\ failed
        | \S{{1,300}}:\ No\ such\ file\ or\ directory$
        | (?:\S+:\ (?:line\ )?\d+:\ +\d+\ |\[\d+\]\+?\ +(?:\d+\ )?|zsh:\ )?
          (?i:Killed|Segmentation\ fault|Illegal\ (?:hardware\ )?instruction|Bus\ error)\b
        | \S{{1,200}}:\ (?:.{{0,200}}:\ )?(?:command\ not\ found|not\ found$|can't\ open\ file|No\ module\ named)
        | .{{0,200}}(?:is\ not\ recognized\ as\ |\(core\ dumped\)|returned\ non-zero\ exit)
        | (?:Process|Command|The\ command).{{0,200}}\ (?:exit|error)\ (?:code|status):?\ -?[1-9]""",
    Part.SOURCE: r"""
        \s*File\ "?.{1,400}?(?:",\ line\ |:\d+,\ in\ ) | .{1,400}?(?:\.py|>)\ in\ [\w<] | \ *-+>\ *\d+[ ]
        | \ {2,}\d+(?:\ |$) | \s*raise\ """,
    Part.COMMAND: rf"""(?-x:{PROMPT})(?:"[^"]{{0,300}}[\\/]|[^\s"]{{0,300}}[\\/])?{_PROGRAMS}"?\ +[^\s:=]""",
}
_PART = re.compile("|".join(f"(?P<{part.name}>{pattern})" for part, pattern in _PARTS.items()), re.VERBOSE)
_QUIET = re.compile(
    rf"""\s*(?:{_DEBUG_PREFIX}|\[ ?(?:WARNING|(?:ANALYSIS )?INFO|DEBUG) ?\]|[IWE]{_ABSL}|\d{{4}}-[\d:. -]+: [IWE] """
    r"|(?:INFO|WARNING|DEBUG|DEPRECATION|Warning)\b|\[libprotobuf |.{0,300}:\d+: \w*Warning: )"
)
# TensorFlow's C++ logs a failed operation as a mere warning, and an excerpt may hold no more than that line.
_KERNEL_FAILURE = re.compile(
    r"\.cc:\d+\] (?:OP_REQUIRES failed at \S+ : |Could not open .*: )?"
    r"(?i:Invalid.argument|Not.found|Data.loss|Resource.exhausted|Failed.precondition|Unknown|Internal): (?!Key _CHECK)"
    r"|Could not create cudnn handle|Loaded runtime CuDNN|failed to create cublas handle"
)
_CHATTER = re.compile(rf"{_DEBUG_PREFIX}(?:DEBUG|INFO) ?\]|[\w.:^|-]*/[\w/.:^|-]*$|[ \[\]\d.e+-]+$")
_WORTH_KEEPING = ("Failed to match", "Namespace(", "Traceback")
_LONGEST_LINE = 20_000


def classified(lines: Iterable[RawLine]) -> Iterator[Line]:
    """Debug chatter, which is nearly all of a debug log, is dropped."""
    after_frame = in_harmless_traceback = False
    for number, text in lines:
        if _CHATTER.match(text) and not any(word in text for word in _WORTH_KEEPING):
            continue
        match = _PART.match(text)
        part = Part[match.lastgroup] if match and match.lastgroup else Part.PLAIN
        if part in (Part.PLAIN, Part.COMMAND, Part.SUCCESS) and after_frame and text.startswith("  "):
            part = Part.SOURCE
        elif part in (Part.PLAIN, Part.COMMAND) and _QUIET.match(text) and not _KERNEL_FAILURE.search(text):
            part = Part.QUIET
        after_frame = part is Part.SOURCE and text.lstrip().startswith("File ")
        if text.startswith(("Exception ignored in", "--- Logging error ---", "Error in atexit")):
            part, in_harmless_traceback = Part.QUIET, True
        elif in_harmless_traceback and part in (Part.TRACEBACK, Part.FAILURE):
            part, in_harmless_traceback = Part.QUIET, part is Part.TRACEBACK
        yield Line(number, clipped(text, _LONGEST_LINE), part)
