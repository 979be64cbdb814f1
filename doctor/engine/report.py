"""The result of an examination, which every format is drawn from."""

import hashlib
from dataclasses import asdict, dataclass, field
from enum import Enum
from typing import Any

from zoodoctor.base.evidence import Evidence
from zoodoctor.base.prose import join_sentences
from zoodoctor.measurements.inference import Feeding, Observation
from zoodoctor.measurements.verification import Verification
from zoodoctor.repairs.actions import Change, Written
from zoodoctor.version import __version__

from .finding import Finding, Severity

SCHEMA = 1
Facts = tuple[tuple[str, str], ...]
"""Labels and values, in the order they are shown."""


class Status(Enum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Check:
    rule: str
    status: Status
    reason: str | None = None


@dataclass(frozen=True)
class DrawnNode:
    name: str
    op: str
    part: str
    """Words among `failing`, `first`, `matched`, `missing` and `successor`, or empty for a neighbour."""


@dataclass(frozen=True)
class Sketch:
    nodes: tuple[DrawnNode, ...]
    edges: tuple[tuple[str, str, bool], ...]
    """Each edge's two nodes, and whether it is direct or stands for a longer path."""
    successions: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Chart:
    title: str
    points: tuple[tuple[str, float], ...]
    is_line: bool = False
    marked: str = ""
    is_logarithmic: bool = False
    """Whether the values are powers of ten."""


@dataclass(frozen=True)
class Packing:
    """What goes into a reproducer."""

    files: dict[str, bytes]
    remark: str
    private_words: frozenset[str]


@dataclass(frozen=True)
class Report:
    verdict: str
    findings: tuple[Finding, ...]
    checks: tuple[Check, ...]
    summary: Facts = ()
    notices: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    written: tuple[Written, ...] = ()
    command: str | None = None
    ovc_command: str | None = None
    release: str = ""
    release_reason: str = ""
    failed_run: Facts = ()
    this_machine: Facts = ()
    operations: tuple[tuple[str, int], ...] = ()
    fingerprint: str | None = None
    sketch: Sketch | None = None
    verification: Verification | None = None
    inference: Observation | None = None
    write_failure: str | None = None
    """Why a file that was asked for could not be written."""
    is_unconvertible: bool = False
    """Whether no command converts the file, although nothing is wrong with it."""
    load_command: str | None = None
    """A command that loads the IR that `verify --fix` wrote."""
    is_verbose: bool = False
    strict: bool = False
    inputs: tuple[str, ...] = field(default=(), repr=False)
    """Every file that was looked at, so that no output is written over one."""
    reading: str | None = None
    """For a log: what was read, and what was concluded."""
    examined_files: bool = True
    command_status: int | None = None
    """The exit status of the command that `run` ran."""
    leads_with_ovc: bool = False
    """Whether ovc's command comes first, because ovc is installed and Model Optimizer is not."""
    explains_notes: bool = False
    packing: Packing | None = field(default=None, repr=False)
    charts: tuple[Chart, ...] = ()
    next_step: tuple[str, str] | None = None
    """For a project that has nothing to convert yet: what the command is for, and the command."""
    outside: tuple[str, ...] = field(default=(), repr=False)
    """Files that a config or a log named, outside the given paths. No shared report quotes them."""

    @property
    def alarms(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is not Severity.NOTE]

    @property
    def exit_status(self) -> int:
        if self.command_status:
            return self.command_status
        if self.write_failure or self.list_checks(Status.CRASHED):
            return 2
        is_unproven = self.verification and self.verification.converted and self.verification.agree is None
        if is_unproven or (self.strict and self.is_unconvertible):
            return 1
        return int(any(self.strict or finding.severity is Severity.ERROR for finding in self.alarms))

    @property
    def signature(self) -> str | None:
        """An id that is the same for the same root cause on any machine."""
        if not self.alarms:
            return None
        cause = self.alarms[0]
        return f"{cause.rule}-{hashlib.sha256(cause.dedup_key.encode(errors='replace')).hexdigest()[:8]}"

    def list_checks(self, status: Status) -> list[Check]:
        return [check for check in self.checks if check.status is status]

    def to_dict(self) -> dict[str, Any]:
        """Return what `--format json` prints. docs/report.schema.json describes it."""
        data: dict[str, Any] = {
            "schema": SCHEMA,
            "zoodoctor": __version__,
            "verdict": self.verdict,
            "signature": self.signature,
            "findings": [_serialise_finding(finding) for finding in self.findings],
            "checks": [{"rule": c.rule, "status": c.status.value, "reason": c.reason} for c in self.checks],
            "written": [{"kind": written.kind, "path": written.path} for written in self.written],
            "command": self.command,
            "ovc_command": self.ovc_command,
            "next_command": self.next_step[1] if self.next_step else self.load_command,
            "openvino": {"release": self.release, "reason": self.release_reason},
            "summary": dict(self.summary),
            "notices": list(self.notices),
            "changes": [
                {"kind": c.kind, "file": c.name, "diff": c.diff, "path": c.path, "safe": c.is_safe}
                for c in self.changes
            ],
            "failed_run": dict(self.failed_run),
            "reading": self.reading,
            "command_status": self.command_status,
            "fingerprint": self.fingerprint,
        }
        if self.verification:
            data["verification"] = _describe_verification(self.verification)
        if seen := self.inference:
            data["inference"] = {"fed": _describe_feeding(seen.fed), "expected": _describe_feeding(seen.expected)}
            data["inference"] |= {"evidence": seen.evidence or None, "unchecked": seen.unchecked}
        return data


def _describe_feeding(feeding: Feeding) -> dict[str, str | None]:
    return {
        "channels": feeding.channels,
        "range": feeding.range,
        "layout": feeding.layout,
        "geometry": feeding.geometry,
    }


def _describe_verification(trial: Verification) -> dict[str, Any]:
    comparison = trial.comparison
    first = trial.first_divergence
    cure = trial.cure
    precision = trial.precision
    runtime = trial.runtime
    return {
        "converter": trial.converter,
        "converted": trial.converted,
        "verdict": trial.verdict.value,
        "agree": trial.agree,
        "summary": join_sentences(comparison.summary, comparison.adaptation),
        "tolerances": comparison.tolerances,
        "compared": comparison.compared,
        "matched": comparison.matched,
        "restored_by": comparison.restored_by,
        "binding": list(comparison.binding),
        "preprocessing": trial.preprocessing or None,
        "metrics": [asdict(metric) for metric in trial.metrics],
        "first_divergence": first and {key: getattr(first, key) for key in ("tensor", "operation", "error", "why")},
        "cure": cure
        and {
            "steps": list(cure.steps),
            "agree": True,
            "partial": cure.is_partial,
            "changes": list(cure.changes),
            "summary": cure.comparison.summary,
        },
        "attempts": [{"steps": list(attempt.steps), "outcome": attempt.outcome} for attempt in trial.attempts],
        "precision": precision
        and {
            "device": precision.device,
            "precision": precision.precision,
            "simulated": precision.is_simulated,
            "lost": precision.is_lost,
            "summary": precision.summary,
        },
        "runtime": runtime
        and {"version": runtime.version, "loads": not runtime.load_error, "summary": runtime.summary},
        "variants": [asdict(variant) for variant in trial.variants],
    }


def _serialise_evidence(evidence: Evidence) -> dict[str, Any]:
    return {"file": evidence.file, "line": evidence.line, "text": evidence.text}


def _serialise_finding(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity.value,
        "confidence": finding.confidence.value,
        "title": finding.title,
        "detail": finding.detail,
        "evidence": [_serialise_evidence(evidence) for evidence in finding.evidence],
        "consequences": [_serialise_evidence(evidence) for evidence in finding.consequences],
        "alternatives": [{"rule": other.rule, "step": other.step} for other in finding.alternatives],
        "tests": [{"name": tested.name, "result": tested.result.value} for tested in finding.tests],
        "model": finding.model or None,
        "fix": {
            "summary": finding.fix.summary,
            "command": finding.fix.command,
            "avoid": finding.fix.avoid or None,
            "shell": finding.fix.shell,
            "applicability": finding.fix.applicability.value,
        },
    }
