import re
from collections.abc import Iterator

from zoodoctor import places
from zoodoctor.case import Case
from zoodoctor.finding import Finding, Severity
from zoodoctor.project.pipeline import PLACEHOLDER_WORD, Purpose
from zoodoctor.project.references import Status
from zoodoctor.project.slips import SlipKind
from zoodoctor.rule import Rule, Sign, Stage
from zoodoctor.rules import needs
from zoodoctor.rules.training.slip_findings import config_slips, slip_finding
from zoodoctor.shell import Shell

_FIX = "Write every path in the config with forward slashes, which Windows accepts too."


class WindowsPathEscapes(Rule):
    r"""A backslash in a config's path is read as an escape.

    Strings in pipeline.config use C escapes, so `\t`, `\a`, `\r` and `\n` become control characters and `\U` is
    invalid. The path in the error then differs from the one that was typed.
    """

    id = "windows-path-escapes"
    stage = Stage.CONFIG
    signs = (
        Sign(
            ("volume label syntax is incorrect", "'unicodeescape' codec can't decode", "truncated \\UXXXXXXXX escape"),
            "Backslashes in a Windows path were read as escapes, which garbled it",
            _FIX,
            unless=(PLACEHOLDER_WORD,),
        ),
        Sign(
            ("failed to Create/Open: {path} : ", "NotFoundError: {path}; No such file", "matching files on {path}: "),
            "Backslashes in a Windows path were read as escapes, which garbled it",
            _FIX,
            when=lambda _, hit: re.search(r"\S[\t\a\b\f\v]\S", hit["path"]),
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        for pipeline, slip in config_slips(case, SlipKind.ESCAPE):
            is_unused = pipeline.purpose is Purpose.EXPORT
            yield slip_finding(self, pipeline.document, slip, Severity.NOTE if is_unused else Severity.ERROR)
        for reference in needs.project(case).training.references:
            field, document = reference.field, reference.pipeline.document
            if re.search(r"(?<!\\)\\(?!\\)", field.raw or "") and "\\" in reference.text:
                # Such a path works on Windows, and nowhere else.
                fails_here = reference.status is Status.FOUND and case.shell is Shell.POSIX
                yield self.finding(
                    Severity.WARNING if fails_here else Severity.NOTE,
                    f"{field.name} has single backslashes, which work only on Windows and only by luck",
                    [document.evidence(field)],
                    _FIX,
                    fault="single backslashes",
                    edits=(document.set_string(field, places.slashed(reference.text)),),
                )
