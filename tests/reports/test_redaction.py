import pytest

import zoodoctor
from helpers import RETRAINED, cli, edit
from zoodoctor.reports.html import render_html
from zoodoctor.reports.markdown import render_markdown


@pytest.mark.parametrize(
    ("text", "private"),
    [
        ("/home/zelda/models/a.pb", "zelda"),
        ("/Users/zelda/a.pb", "zelda"),
        ("C:\\Users\\Zelda Quill\\a.pb", "Quill"),
        ("C:\\\\Users\\\\zelda\\\\a.pb", "zelda"),
        ("c:/users/zelda/a.pb", "zelda"),
        ("/mnt/c/Users/zelda/a.pb", "zelda"),
        ("file:///C:%5CUsers%5Czelda%5Ca.pb", "zelda"),
        ("~zelda/a.pb", "zelda"),
        ("/home/zelda/a.pb and /data/zelda_runs", "zelda"),
        ("zelda@gpubox7:~/a", "gpubox7"),
        ("\\\\fileserver9\\share\\a.pb", "fileserver9"),
        ("events.out.tfevents.1570000000.gpubox7", "gpubox7"),
        ("mail z.quill@example.org now", "quill"),
        ("https://bot:hunter2pw@example.org/a", "hunter2pw"),
        ("https://example.org/a?x=1&access_token=hunter2pw", "hunter2pw"),
        ("--password hunter2pw", "hunter2pw"),
        ("--api-key=hunter2pw", "hunter2pw"),
        ("AWS_SECRET_ACCESS_KEY=hunter2pw", "hunter2pw"),
        ("Authorization: Bearer hunter2pw", "hunter2pw"),
    ],
)
@pytest.mark.parametrize("render", [render_html, render_markdown])
def test_what_is_private_is_left_out_unless_asked_for(text, private, render, log_of):
    report = zoodoctor.log(log_of(f"$ python a.py\nOddError: it failed on {text}\n"))
    assert private not in render(report)
    assert "Redacted: " in render(report)
    assert private in render(report, redact=False)


def test_the_terminal_keeps_real_paths_and_the_page_does_not(log_of, tmp_path):
    log = log_of(
        "$ mo --input_model /home/zelda/a.pb --data_type FP16\nmo: error: unrecognized arguments: --data_type\n"
    )
    assert "--input_model /home/zelda/a.pb" in cli("log", log, "--html", tmp_path / "a.html").out
    assert "zelda" not in (tmp_path / "a.html").read_text()
    cli("log", log, "--html", tmp_path / "a.html", "--no-redact")
    assert "zelda" in (tmp_path / "a.html").read_text()


def test_a_file_that_redaction_altered_is_a_marked_diff_only(project):
    edit(project / "pipeline.config", "batch_size", "batchsize")
    assert 'download="pipeline.config"' in render_html(zoodoctor.check(project))
    edit(project / "pipeline.config", "data/val.record", "/home/zelda/val.record")
    page = render_html(zoodoctor.check(project))
    assert ('download="pipeline.config"' in page, "shown as a diff only" in page) == (False, True)


def test_class_names_appear_only_where_a_finding_needs_them(project):
    labels = project / "data/label_map.pbtxt"
    labels.write_text("".join(f"item {{\n  id: {n}\n  name: 'classified{n}'\n}}\n" for n in (0, 2, 3)))
    report = zoodoctor.check(project)
    assert "label-map" in [change.kind for change in report.changes]
    assert "classified" not in render_html(report) + render_markdown(report)


def test_the_signature_is_the_faults_and_not_the_machines(log_of):
    log = (RETRAINED / "mo.txt").read_text()
    elsewhere = log_of("\n\n" + log.replace("/home/dev", "D:\\Jobs"), "other.txt")
    assert zoodoctor.log(elsewhere).signature == zoodoctor.log(RETRAINED / "mo.txt").signature
    assert (
        zoodoctor.log(log_of(log.replace("SSDPostprocessor", "Proposal"))).signature
        != zoodoctor.log(elsewhere).signature
    )


@pytest.mark.parametrize(
    "line",
    [
        "os.environ['AWS_SECRET_ACCESS_KEY'] = 'CANARYaa1111'",
        "headers={'Authorization': 'Basic CANARYaa1111=='}",
        "PRIVATE-TOKEN: CANARYaa1111",
        "fs.s3a.secret.key=CANARYaa1111",
        '{"username":"x","key":"CANARYaa1111"}',
        "wandb.login(key='CANARYaa1111')",
        "ngrok authtoken CANARYaa1111_2abcdefgh",
        "Client('q8ZrT3xCANARYk2Lm9PvB7nW4yHd6')",
        "CANARY@CANARYs-MacBook-Pro models % ls",
        "/gpfs/home/CANARY/run/a.pb",
    ],
)
def test_secrets_and_names_in_other_spellings(line, log_of):
    assert "CANARY" not in render_markdown(zoodoctor.log(log_of(f"$ python a.py\nOddError: failed with {line}\n")))


@pytest.mark.parametrize(
    "word",
    [
        "FeatureExtractor/MobilenetV2/expanded_conv_16/depthwise/BatchNorm/FusedBatchNormV3",
        "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    ],
)
def test_node_names_and_hashes_stay_readable(word, log_of):
    assert word in render_markdown(zoodoctor.log(log_of(f"$ python a.py\nOddError: failed at {word}\n")))
