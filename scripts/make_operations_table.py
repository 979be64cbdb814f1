"""Write which TensorFlow operations each converter reads.

    python scripts/make_operations_table.py

It needs TensorFlow (for the list of all operations), OpenVINO and ../shared. An operation counts as known
to a TensorFlow frontend when its name is among the strings of that frontend's library.
"""

import csv
import json
import subprocess
from importlib import metadata
from pathlib import Path

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"


def frontend_operations(site_packages: Path, operations: list[str]) -> list[str]:
    library = next(site_packages.glob("openvino/libs/libopenvino_tensorflow_frontend.so*")).read_bytes()
    return [name for name in operations if name.encode() in library]


if __name__ == "__main__":
    registry = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    names = sorted(op.name for op in registry.op if not op.name.startswith("_"))
    python = Path(subprocess.check_output([SHARED / "tools/converter-env"], text=True).strip())
    with (SHARED / "reference/tensorflow-ops.tsv").open() as table:
        legacy = {row["op"]: row["first_release"] for row in csv.DictReader(table, delimiter="\t")}
    result = {
        "legacy": legacy,
        "frontend_2024_6": frontend_operations(next(python.parent.parent.glob("lib/*/site-packages")), names),
        "frontend_latest": frontend_operations(Path(metadata.distribution("openvino").locate_file("")), names),
    }
    (ROOT / "doctor/converters/data/operations.json").write_text(json.dumps(result, indent=0, sort_keys=True) + "\n")
