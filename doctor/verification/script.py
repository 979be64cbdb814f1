"""The script that builds a cured IR. `verify` runs this very text, and --fix writes it."""

import ast
import textwrap
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from zoodoctor import workers

SCRIPT_NAME = "convert.py"
_IMPORTS = {
    "math": "import math",
    "os": "import os",
    "shutil": "import shutil",
    "sys": "import sys",
    "tempfile": "import tempfile",
    "zipfile": "import zipfile",
    "Path": "from pathlib import Path",
    "Any": "from typing import Any",
}
_LIBRARIES = {
    "np": "import numpy as np",
    "ov": "import openvino as ov",
    "ops": "import openvino.opset13 as ops",
    "tf": "import tensorflow as tf",
    "text_format": "from google.protobuf import text_format",
}
_FRAME = """def main(folder: str, scratch: str) -> None:
{body}
    ov.save_model(model, os.path.join(folder, "model.xml"), compress_to_fp16={compresses})
"""
_ENDING = """if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1] if sys.argv[1:] else "ir", temporary)
"""
_SETTINGS = 'os.environ.update(CI="true", KERAS_BACKEND="tensorflow")  # CI turns usage statistics off'


@dataclass(frozen=True)
class Recipe:
    """Lines of Python that end with `model`. A user's text enters them only through repr()."""

    lines: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    """What the application must do otherwise."""
    compresses: bool = True

    def then(self, *lines: str, step: str = "", change: str = "") -> "Recipe":
        steps, changes = (*self.steps, step), (*self.changes, change)
        return replace(
            self, lines=self.lines + lines, steps=tuple(filter(None, steps)), changes=tuple(filter(None, changes))
        )

    @property
    def text(self) -> str:
        main = _FRAME.format(body=textwrap.indent("\n".join(self.lines), "    "), compresses=self.compresses)
        names = list(_names(main + _ENDING))
        for name in names:  # the list grows meanwhile
            names += [used for used in _names(_functions().get(name, "")) if used not in names]
        imports, libraries = (
            "\n".join(line for name, line in table.items() if name in names) for table in (_IMPORTS, _LIBRARIES)
        )
        opening = f'"""Builds DIR/model.xml with TensorFlow and OpenVINO: python {SCRIPT_NAME} DIR"""'
        head = "\n\n".join([opening, "from __future__ import annotations", imports, _SETTINGS, libraries])
        functions = [_functions()[name] for name in names if name in _functions()]
        return "\n\n\n".join([head, main.rstrip(), *functions, _ENDING])


def _names(source: str) -> dict[str, None]:
    return dict.fromkeys(node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name))


@cache
def _functions() -> dict[str, str]:
    found = {}
    for path in sorted((Path(workers.__file__).parent / "steps").glob("*.py")):
        source = path.read_text(encoding="utf-8")
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef):
                found[node.name] = ast.get_source_segment(source, node) or ""
    return found
