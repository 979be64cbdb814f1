"""Record what Model Optimizer 2024.6 does with each export and each shipped JSON of its family.

    python scripts/record_verdicts.py EXPORTS_FOLDER

The matcher's tests read the record. Pairs that are already recorded are not run again.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT.parent / "shared" / "tools"
RECORD = ROOT / "fixtures" / "mo-2024.6-verdicts.json"
PATIENCE_SECONDS = 600
FAMILIES = {
    "ssd": ("ssd_support", "ssd_v2", "efficient_det"),
    "efficientdet": ("ssd_support", "ssd_v2", "efficient_det"),
    "faster": ("faster_rcnn",),
    "mask": ("mask_rcnn",),
    "rfcn": ("rfcn",),
}


def verdict(python: str, export: Path, config: str) -> dict[str, object]:
    command = [python, str(TOOLS / "oracle.py"), str(export), config]
    # Some pairs send the converter into an endless search; `timeout` ends its whole process group.
    run = subprocess.run(["timeout", str(PATIENCE_SECONDS), *command], capture_output=True, text=True, check=False)
    if run.returncode == 124:
        return {"converts": False, "said": f"no end after {PATIENCE_SECONDS} seconds"}
    if score := re.search(r"(\d+)/10 detections agree", run.stdout):
        return {"converts": True, "agreeing": int(score[1])}
    failure = run.stderr.strip().splitlines()[-1]
    return {
        "converts": False,
        "unmatched": re.findall(r"description with id 'ObjectDetectionAPI(\w+)'", failure),
        "said": re.sub(r"\(<class .*?>\)|\[ ERROR \] +|conversion failed: ", "", failure)[:300],
    }


def main(exports: Path) -> None:
    python = subprocess.check_output([TOOLS / "converter-env"], text=True).strip()
    shipped = next(Path(python).parent.parent.glob("lib/*/site-packages/openvino/tools/mo/front/tf"))
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for folder in sorted(exports.iterdir()):
        export = folder / "exported" if (folder / "exported").exists() else folder
        if not (export / "pipeline.config").exists() or "string_input" in folder.name:
            continue
        verdicts = record.setdefault(folder.name, {})
        for config in sorted(path.name for path in shipped.glob("*.json")):
            if config.startswith(FAMILIES[folder.name.split("_")[0]]) and config not in verdicts:
                verdicts[config] = verdict(python, export, config)
                print(folder.name, config, verdicts[config], flush=True)
                RECORD.write_text(json.dumps(record, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
