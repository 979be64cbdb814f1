import re

import pytest
from other_faults import OTHER_FAULTS
from project_faults import FAULTS

from helpers import ROOT, SHARED, needs_shared
from zoodoctor.engine.catalogue import load_rules
from zoodoctor.reports.rule_pages import render_markdown_page


def test_the_manuals_page_of_rules_is_current():
    page = (ROOT / "docs/rules.md").read_text(encoding="utf-8")
    assert page == render_markdown_page(list(load_rules().values())), (
        "run: zoodoctor rules --format markdown > docs/rules.md"
    )


@pytest.mark.parametrize("rule", load_rules().values(), ids=list(load_rules()))
def test_a_rule_lies_in_the_file_of_its_name_and_explains_itself(rule):
    assert type(rule).__module__.endswith("." + rule.id.replace("-", "_"))
    assert rule.explain()[0].endswith(".")
    assert {*rule.explains, *(other.rule for one in rule.hypotheses for other in one.alternatives)} <= set(load_rules())


def test_a_rule_that_reads_no_log_has_a_planted_fault():
    planted = {fault.rule for fault in FAULTS.values()} | set(OTHER_FAULTS)
    assert [rule.id for rule in load_rules().values() if not rule.reads_logs() and rule.id not in planted] == []


@pytest.mark.slow
@pytest.mark.parametrize("rule", OTHER_FAULTS)
def test_a_fault_outside_the_project_gets_its_rule(rule, tmp_path):
    assert rule in [finding.rule for finding in OTHER_FAULTS[rule](tmp_path).findings]


@needs_shared
def test_every_kind_of_failure_in_the_references_has_a_rule():
    text = "".join(path.read_text(encoding="utf-8") for path in SHARED.glob("reference/*-failures.md"))
    kinds = set(re.findall(r"(?m)^#+ +(?:\d+\. )?`?([a-z0-9]+(?:-[a-z0-9]+)+)`?", text))
    assert len(kinds) == 64
    assert kinds <= set(load_rules())
