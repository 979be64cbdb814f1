"""Picks a failed run's cause from the rules' claims, and says how sure that is."""

import sys
from dataclasses import replace
from typing import NamedTuple

from zoodoctor.base.evidence import Evidence
from zoodoctor.logs.run import Run

from .catalogue import load_rules
from .causes import merge_duplicates
from .finding import Alternative, Confidence, Finding, Result, Severity
from .hypothesis import Claim, Origin

_MOST_CONSEQUENCES = 3


def diagnose(claims: list[Claim], run: Run) -> list[Finding]:
    """Return the run's one cause. If no claim is an error, return the warnings."""
    ranked = sorted(claims, key=lambda claim: rank_claim(claim, run))
    errors = [claim for claim in ranked if claim.finding.severity is Severity.ERROR]
    if not errors:
        has_firm = any(claim.origin > Origin.ANY and claim.finding.severity is Severity.WARNING for claim in ranked)
        return merge_duplicates(
            _conclude(claim, [], run) for claim in ranked if claim.origin > Origin.ANY or not has_firm
        )
    best = next(claim for claim in errors if not any(_overrules(other, claim, run) for other in errors))
    cause = _conclude(best, list_rivals(best, errors, run), run)
    return [replace(cause, consequences=cause.consequences or _list_consequences(cause, run))]


class Rank(NamedTuple):
    """The lowest rank wins, so each field is negative where more is better."""

    origin: int
    """Lower for a message with fewer causes. A general claim counts as having several."""
    first_line: int
    tests_held: int
    own_origin: int


def rank_claim(claim: Claim, run: Run) -> Rank:
    finding = claim.finding
    line = min((evidence.line or 0 for evidence in finding.evidence if evidence.file == run.display_path), default=0)
    start = next((f.lines[0].number for f in run.failures if f.lines[0].number <= line <= f.lines[-1].number), line)
    if not load_rules()[finding.rule].names_a_cause:
        start = sys.maxsize
    held = [tested for tested in finding.tests if tested.result is Result.HOLDS and not tested.is_probe]
    origin = min(claim.origin, Origin.SEVERAL) if claim.is_general else claim.origin
    return Rank(-origin, start, -len(held), -claim.origin)


def _overrules(other: Claim, claim: Claim, run: Run) -> bool:
    """Of two equal claims, the one whose fault would also cause the other's comes first."""
    explains = claim.finding.rule in load_rules()[other.finding.rule].explains
    is_mutual = other.finding.rule in load_rules()[claim.finding.rule].explains
    return explains and not is_mutual and rank_claim(other, run) == rank_claim(claim, run)


def list_rivals(best: Claim, errors: list[Claim], run: Run) -> list[Claim]:
    """Return the claims of other rules that the evidence supports just as well."""
    rule, place = load_rules()[best.finding.rule], rank_claim(best, run)
    others = {
        claim.finding.rule: claim
        for claim in reversed(errors)
        if claim.finding.rule not in (rule.id, *rule.explains) and load_rules()[claim.finding.rule].names_a_cause
    }
    is_untested = best.origin < Origin.SOLE and not place.tests_held
    return [
        claim
        for claim in others.values()
        if rank_claim(claim, run) == place
        or (load_rules()[claim.finding.rule].rivals_every_claim and is_untested and claim.origin >= Origin.USUAL)
    ]


def _conclude(claim: Claim, rivals: list[Claim], run: Run) -> Finding:
    finding = claim.finding
    named = {other.rule for other in finding.alternatives}
    steps = [
        Alternative(
            rival.finding.rule,
            f"try its fix: {rival.finding.fix.advice_alone or rival.finding.fix.summary}".rstrip("."),
        )
        for rival in rivals
        if rival.finding.rule not in named
    ]
    confidence = _grade_confidence(claim, bool(rivals))
    if confidence is Confidence.CERTAIN:
        return replace(finding, confidence=confidence, alternatives=())
    # A wrong installation is costly to undo, so its command waits for proof.
    return replace(
        finding,
        confidence=confidence,
        alternatives=(*finding.alternatives, *steps),
        fix=finding.fix.drop_installation(run.execution is None),
    )


def _grade_confidence(claim: Claim, has_rivals: bool) -> Confidence:
    tests, alternatives = claim.finding.tests, claim.finding.alternatives
    if any(tested.is_probe and tested.result is Result.HOLDS for tested in tests):
        return Confidence.CERTAIN
    if has_rivals or claim.origin < Origin.USUAL:
        return Confidence.POSSIBLE
    if claim.origin is Origin.SOLE:
        is_open = alternatives or any(tested.result is Result.UNKNOWN for tested in tests)
        return Confidence.LIKELY if is_open else Confidence.CERTAIN
    is_supported = any(tested.result is Result.HOLDS for tested in tests)
    return Confidence.POSSIBLE if alternatives and not is_supported else Confidence.LIKELY


def _list_consequences(cause: Finding, run: Run) -> tuple[Evidence, ...]:
    quoted = {e.line for e in cause.evidence if e.file == run.display_path}
    texts = [evidence.text for evidence in cause.evidence]
    lines = (f.cause_line for f in run.telling_failures if quoted.isdisjoint(line.number for line in f.lines))
    later = [run.quote(line) for line in lines if line.number > min(filter(None, quoted), default=0)][:50]
    fresh = [e for e in later if not any(text[-60:] in e.text or e.text[-60:] in text for text in texts)]
    return tuple(fresh[:_MOST_CONSEQUENCES])
