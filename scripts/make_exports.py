"""Make the exports of fixtures/further-exports.tsv with the Object Detection API's own exporters.

    LAB=/some/empty/folder python scripts/make_exports.py

They land in $LAB/models. The first run builds four TensorFlow environments there (about 4 GB).
"""

import csv
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def edited(config: str, changes: str) -> str:
    for change in changes.split(",") if changes != "-" else ():
        field, value = change.split("=")
        config = re.sub(rf"\b{field}: *[\w.]+", f"{field}: {value}", config)
    return config


def main(lab: Path) -> None:
    subprocess.run([SHARED / "tools/export/setup"], check=True)
    with (ROOT / "fixtures/further-exports.tsv").open() as table:
        for name, source, tensorflow, changes, flag in list(csv.reader(table, delimiter="\t"))[1:]:
            if (lab / "models" / name).exists():
                continue
            config = lab / f"{name}.config"
            config.write_text(edited((SHARED / f"real-files/configs/{source}.config").read_text(), changes))
            flags = [flag] if flag != "-" else []
            export = [str(SHARED / "tools/export/export"), name, str(config), tensorflow, "", *flags]
            if subprocess.run(export, check=False).returncode:
                print(f"{name} failed: see {lab / 'build' / name}", flush=True)


if __name__ == "__main__":
    main(Path(os.environ["LAB"]).resolve())
