"""Make the README's examples from a real run on the bundled failure. Needs Chromium on the PATH.

python scripts/make_screenshots.py [FOLDER [ARGUMENTS OF ANOTHER RUN ...]]
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

ROOT = Path(__file__).resolve().parent.parent
BUNDLED = ["log", "fixtures/retrained_ssd/mo.txt", "--model", "fixtures/retrained_ssd", "--fix", "fixed"]
TERMINAL = """<body style="margin:0;background:{background};color:{foreground}">
<pre style="font:14px/1.3 'DejaVu Sans Mono',monospace;width:80ch;margin:0;padding:14px;
white-space:break-spaces;word-break:break-all">{code}</pre>"""


def printed(arguments: list[str]) -> str:
    environment = os.environ | {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80"}
    command = [sys.executable, "-m", "zoodoctor", *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True, check=False).stdout


def as_page(ansi: str) -> str:
    console = Console(record=True, file=io.StringIO(), soft_wrap=True)
    console.print(Text.from_ansi(ansi))
    return console.export_html(theme=MONOKAI, code_format=TERMINAL, inline_styles=True)


def main(folder: Path, arguments: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.md").write_text(printed([*arguments, "--format", "markdown"]))
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 960, "height": 600})
        page.set_content(as_page(printed(arguments)))
        page.locator("pre").screenshot(path=folder / "terminal.png")
        printed([*arguments, "--html", f"{scratch}/report.html"])
        page.goto(Path(scratch, "report.html").as_uri())
        page.screenshot(path=folder / "page.png", full_page=True, clip={"x": 0, "y": 0, "width": 960, "height": 2500})


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs/example", sys.argv[2:] or BUNDLED)
