"""The manual's commands work, and print what it shows. `...` stands for any text."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from helpers import FIXTURES, ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# Pages in one group share a folder, since the later ones use the earlier ones' files.
GROUPS = [
    ("README.md", "docs/wrong-answers.md"),
    ("docs/convert.md",),
    ("docs/diagnose.md", "docs/ticket.md"),
    ("docs/deploy.md",),
]


def list_examples(page):
    blocks = re.findall(r"(?s)```console\n\$ (.*?)```", page.read_text(encoding="utf-8"))
    return [block.splitlines() for block in blocks]


def test_every_page_with_an_example_is_run():
    assert {ROOT / name for group in GROUPS for name in group} == {page for page in PAGES if list_examples(page)}


@pytest.mark.slow
@pytest.mark.parametrize("group", GROUPS, ids=lambda group: group[0])
def test_each_command_prints_what_is_shown(group, tmp_path):
    pytest.importorskip("nncf")
    (tmp_path / "fixtures").symlink_to(FIXTURES)
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, *shown in (example for name in group for example in list_examples(ROOT / name)):
        result = subprocess.run(command, shell=True, cwd=tmp_path, env=variables, capture_output=True, text=True)
        printed = " ".join(result.stdout.split())
        for line in shown:
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            assert re.search(pattern, printed), f"{command}\n{result.stdout}{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_cure_in_the_manual_is_the_real_file():
    assert (ROOT / "doctor/cures/cross_product.py").read_text() in (ROOT / "docs/adding-a-cure.md").read_text()
