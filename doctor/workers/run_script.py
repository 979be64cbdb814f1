"""Run the script of a cure with a scratch folder that outlives it, so that what it exported can be examined."""

import json
import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    order = json.loads(Path(sys.argv[1]).read_text())
    runpy.run_path(order["script"])["main"](order["folder"], order["folder"])
    Path(sys.argv[2]).write_text("{}")
