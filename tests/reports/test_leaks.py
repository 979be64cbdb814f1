"""What a ticket must not hold."""

import pytest

import zoodoctor
from helpers import edit
from zoodoctor.reports.html import render_html
from zoodoctor.reports.markdown import render_markdown

LEAKS = [
    "SECRET_KEY=quokka", "export WANDB_KEY=quokka", "DB_PASS='quokka'", "AccountName=a;AccountKey=quokka==",
    "x-api-key: quokka", "curl -u name:quokka https://github.com/a", "Quokka@DESKTOP-1 MINGW64 ~/work",
    "/home/users/quokka/a.pb", "/home/CORP/quokka/a.pb", "/nfs/homes/quokka/a.pb", r"C:\Users\Ann O'Quokka\a.pb",
    "HTTPSConnectionPool(host='quokka.corp', port=443)", "(base) MacBook-Pro:models quokka$ ls",
    "Quokkas-MacBook:~ ann$ ls", "quokka@Anns-MBP models % ls",
]  # fmt: skip


def shared(line, log_of):
    report = zoodoctor.log(log_of(f"{line}\n[ ERROR ]  Something new\n[ ERROR ]  about {line}\n"))
    return render_markdown(report, True) + render_html(report)


@pytest.mark.parametrize("line", LEAKS)
def test_a_name_or_a_secret_goes(line, log_of):
    assert "quokka" not in shared(line, log_of).lower()


def test_an_address_before_a_full_stop_goes(log_of):
    assert "10.20.30.40" not in shared("no answer by 10.20.30.40.", log_of)


@pytest.mark.parametrize("user", ["config", "ssd", "transformations"])
def test_a_users_name_garbles_no_flag(user, log_of):
    assert "--transformations_config ssd_v2_support.json" in shared(
        f"/home/{user}/x --transformations_config ssd_v2_support.json", log_of
    )


def test_a_file_outside_the_given_paths_is_not_quoted(project, tmp_path):
    (tmp_path / "diary.txt").write_text("quokka quokka: the quokka\n")
    edit(project / "pipeline.config", "data/label_map.pbtxt", str(tmp_path / "diary.txt"), -1)
    report = zoodoctor.check(project)
    assert "quokka" in report.alarms[0].evidence[0].text
    assert "quokka" not in render_markdown(report, False) + render_html(report, False)
