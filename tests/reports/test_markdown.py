import pytest
from markdown_it import MarkdownIt

from helpers import RETRAINED, cli


def rendered(*arguments):
    return MarkdownIt("commonmark").enable("table").render(cli(*arguments, "--format", "markdown").out)


def test_the_report_has_its_cause_command_diff_and_environment():
    page = rendered("log", RETRAINED / "mo.txt", "--model", RETRAINED)
    for part in ("<h2>zoodoctor: The run failed", "Postprocessor/ToFloat", "language-sh", "language-diff", "<table>"):
        assert part in page


def test_the_users_text_stays_text(hostile_case):
    page = rendered(*hostile_case)
    assert "&lt;img src=x onerror=alert(1)&gt;&lt;/script&gt;```[bold red]" in page
    assert not any(active in page for active in ("<img", "</script", "<a ", "\x1b", "\x07"))
    assert page.count("<pre>") == rendered("log", RETRAINED / "mo.txt", "--model", RETRAINED).count("<pre>")


@pytest.mark.slow
def test_a_report_with_very_many_findings_fits_a_github_issue(crowded_project):
    text = cli("check", crowded_project, "--format", "markdown").out
    assert (len(text) < 65_536, "left out for size" in text) == (True, True)
