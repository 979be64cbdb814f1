"""Say which of TensorFlow and OpenVINO this Python has, without importing them."""

import json
import sys
from importlib import metadata, util
from pathlib import Path


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return ""


if __name__ == "__main__":
    found = {name: _version(name) for name in ("openvino", "openvino-dev")}
    Path(sys.argv[2]).write_text(json.dumps({**found, "tensorflow": util.find_spec("tensorflow") is not None}))
