"""No regular expression of zoodoctor's backtracks without end on a line that repeats a few characters."""

import ast
import json
import random
import re
import signal
import subprocess
import sys

import pytest

from helpers import RETRAINED, ROOT

pytestmark = pytest.mark.slow

RECORD = """
import json, re, sys, tempfile
from pathlib import Path
seen, compile = set(), re._compile
def recording(pattern, flags):
    caller = sys._getframe(2)
    if isinstance(pattern, str) and caller.f_globals["__name__"].startswith("zoodoctor"):
        seen.add((pattern, int(flags)))
    return compile(pattern, flags)
re._compile = recording
import zoodoctor
from log_examples import EXAMPLES
from zoodoctor.reports.html import render_html
log = Path(tempfile.mkdtemp(), "log.txt")
for *_, text in EXAMPLES:
    log.write_text(text)
    zoodoctor.log(log)
render_html(zoodoctor.log(sys.argv[1] + "/mo.txt", model=sys.argv[1]))
print(json.dumps(sorted(seen)))
"""
UNITS = ["a", "A", "1", " ", ".", "/", "\\", "-", "_", "a ", "a.", "a/", "a:", "a: ", "1,", "(0,1)", "[1]", "A=",
         "A=b ", '"', "'a' ", "a@", "a-", "%", "\t", "=", "> ", "1.", "\n"]  # fmt: skip
LENGTH = 600
STALLED_AFTER = 10
"""Seconds of processor time. It only ends a search that would not end by itself; a sound one takes milliseconds."""


def patterns():
    """Those that the examples make zoodoctor compile, and every literal one in the source."""
    recorded = subprocess.check_output([sys.executable, "-c", RECORD, RETRAINED], cwd=ROOT / "tests")
    found = {tuple(pair) for pair in json.loads(recorded)}
    for file in (*ROOT.glob("doctor/**/*.py"), *ROOT.glob("rules/**/*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and ast.unparse(node.func).startswith("re.") and node.args:
                first, flags = node.args[0], re.VERBOSE * ("VERBOSE" in ast.unparse(node))
                if isinstance(first, ast.Constant) and isinstance(first.value, str) and node.func.attr != "escape":
                    found.add((first.value, flags))
    return sorted(found)


def lines_for(pattern, seeded):
    words = re.findall(r"[A-Za-z][\w :]{2,}", re.sub(r"\\(\W)", r"\1", pattern))
    heads = ["", *seeded.sample(words, min(len(words), 3))]
    for unit in (*UNITS, *(f"{head} " for head in heads[1:])):
        yield from (f"{head}{unit * (LENGTH // len(unit))}\0" for head in heads)


@pytest.mark.no_cover
def test_every_pattern_ends_on_repetitive_lines():
    def stop(*_):
        raise TimeoutError

    seeded, stalled, every = random.Random(3), [], patterns()
    assert len(every) > 300
    before = signal.signal(signal.SIGVTALRM, stop)
    for pattern, flags in every:
        search, line = re.compile(pattern, flags).search, ""
        signal.setitimer(signal.ITIMER_VIRTUAL, STALLED_AFTER)
        try:
            for line in lines_for(pattern, seeded):
                search(line)
        except TimeoutError:
            stalled.append((pattern[:200], line[:40]))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)
    assert stalled == []
