"""Every sign is shown to fire, to win outright, and to keep away from the user's own code."""

import re
from contextlib import ExitStack

import pytest
from log_examples import EXAMPLES

from helpers import gather
from zoodoctor.base.options import Options
from zoodoctor.engine.catalogue import all_rules
from zoodoctor.engine.causes import rank
from zoodoctor.engine.finding import Severity

SIGNS = [
    pytest.param(rule, sign, id=f"{rule.id}: {sign.says[0]}") for rule in all_rules().values() for sign in rule.signs
]


def case_of(log, folder):
    (folder / "log.txt").write_text(log, encoding="utf-8")
    with ExitStack() as cleanup:
        return gather(Options(log=str(folder / "log.txt")), cleanup)


@pytest.fixture(scope="module")
def examples_of(tmp_path_factory):
    """For a rule, each failing example with its case and every rule's candidates, the winner first."""
    folder, judged = tmp_path_factory.mktemp("signs"), {}

    def examples(rule):
        if rule.id not in judged:
            logs = [log for name, kind, _, log in EXAMPLES if name == rule.id and kind in ("fails", "notes")]
            judged[rule.id] = [(log, case, candidates(case)) for log in logs for case in [case_of(log, folder)]]
        return judged[rule.id]

    return examples


def candidates(case):
    found = [finding for rule in all_rules().values() for finding in rule.in_log(case, case.run)]
    return sorted(found, key=lambda finding: (finding.severity.rank, rank(finding, case.run)))


def won_by(sign, examples):
    return [
        log
        for log, case, found in examples
        if found and found[0].fault == sign.title and any(sign.hits(case, case.run))
    ]


@pytest.mark.parametrize(("rule", "sign"), SIGNS)
def test_a_sign_has_a_failing_example_of_its_own(rule, sign, examples_of):
    assert won_by(sign, examples_of(rule))


@pytest.mark.parametrize("rule", all_rules().values(), ids=list(all_rules()))
def test_no_tie_decides_an_example(rule, examples_of):
    for log, case, found in examples_of(rule):
        errors = [finding for finding in found if finding.severity is Severity.ERROR]
        assert len([f for f in errors if rank(f, case.run) == rank(errors[0], case.run)]) <= 1, log


def in_own_code(log, sign):
    """The same failure, with the user's own module and files where the package stood."""
    message = [line for line in log.splitlines() if not line.startswith((" ", "Traceback"))]
    if sign.module:
        places = r"(No module named |from |module )'?[\w.]+'?(?= has no| \(|$)"
        message = [re.sub(places, r"\1'myproject.config'", line) for line in message]
    return "\n".join(['Traceback (most recent call last):\n  File "/home/dev/app.py", line 3, in <module>', *message])


@pytest.mark.parametrize(("rule", "sign"), [case for case in SIGNS if case.values[1].module or case.values[1].frames])
def test_a_sign_that_names_a_package_passes_over_the_users_own_code(rule, sign, examples_of, tmp_path):
    for log in (log for log in won_by(sign, examples_of(rule)) if "Traceback" in log):
        case = case_of(in_own_code(log, sign), tmp_path)
        assert not any(sign.hits(case, case.run)), in_own_code(log, sign)
