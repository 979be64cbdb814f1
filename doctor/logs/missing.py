"""What a failure says is missing: a module, a name in one, an attribute or a keyword; and whose it would be."""

import re
from enum import Enum
from typing import NamedTuple

from .failures import Failure

_ALIASES = {"tf": "tensorflow", "np": "numpy", "ov": "openvino", "nx": "networkx", "pd": "pandas", "slim": "tf_slim"}
_PACKAGES = {"tensorflow_core": "tensorflow", "tensorflow_estimator": "tensorflow", "google": "protobuf"}
_QUOTED = r"""['"‘’]?([\w.]{1,200})['"‘’]?"""


class Lack(Enum):
    MODULE = "module"
    NAME = "name"
    ATTRIBUTE = "attribute"
    """An attribute of an object, whose class is `owner`."""
    KEYWORD = "keyword"


class Missing(NamedTuple):
    lack: Lack
    name: str
    module: str = ""
    """The module that lacks it, where the message or the line of code shows that."""
    owner: str = ""
    suggestion: str = ""
    """Python's own "Did you mean"."""
    is_import: bool = False

    @property
    def package(self) -> str:
        top = self.module.partition(".")[0]
        return _PACKAGES.get(top, top)

    @property
    def is_private(self) -> bool:
        """Whether the module is a library's internal one, which only other libraries call."""
        return self.lack in (Lack.NAME, Lack.MODULE) and f"{self.module}.".startswith(
            ("tensorflow.python.", "keras.src.")
        )


def read_missing_name(failure: Failure) -> Missing | None:
    text = " ".join(" ".join(line.message for line in failure.lines[failure.lines.index(failure.cause_line) :]).split())
    source = failure.last_frame.source if failure.last_frame else ""
    hint = re.search(r"Did you mean:? ['\"`](\w+)", text)
    suggestion = hint[1] if hint else ""
    if match := re.search(f"No module named {_QUOTED}", text):
        return Missing(Lack.MODULE, match[1].rstrip("."), match[1].rstrip("."))
    if match := re.search(f"cannot import name {_QUOTED}(?: from (?:partially initialized module )?{_QUOTED})?", text):
        imported = re.search(r"from ([\w.]+) import", source)
        return Missing(Lack.NAME, match[1], match[2] or (imported[1] if imported else ""), "", suggestion, True)
    if match := re.search(f"module {_QUOTED} has no attribute {_QUOTED}", text):
        return Missing(Lack.NAME, match[2].rstrip("."), match[1], suggestion=suggestion)
    if match := re.search(f"{_QUOTED} (?:object )?has no attribute {_QUOTED}", text):
        name = match[2].rstrip(".")
        if match[1] == "module":
            return Missing(Lack.NAME, name, find_receiver(source, name))
        return Missing(Lack.ATTRIBUTE, name, match[1].rpartition(".")[0], match[1].rpartition(".")[2], suggestion)
    keras_forms = r"Unrecognized keyword arguments passed to (\w+): \{'(\w+)'|()Argument\(s\) not recognized: \{'(\w+)'"
    if match := re.search(keras_forms, text):
        own = next((frame.source for frame in reversed(failure.frames) if frame.package is None), "")
        called = re.search(r"optimizers\.(?:legacy\.)?(\w+)\(|\b(Adam|SGD|RMSprop)\(", own)
        return Missing(
            Lack.KEYWORD, match[2] or match[4], "keras", match[1] or (called[1] or called[2] if called else "")
        )
    if match := re.search(rf"(\w+)\.__init__\(\) got an unexpected keyword argument {_QUOTED}", text):
        return Missing(Lack.KEYWORD, match[2].rstrip("."), find_receiver(source, r"\w+"), match[1], suggestion)
    if match := re.search(rf"\b(\w+)\(\) got an unexpected keyword argument {_QUOTED}", text):
        module = find_receiver(source, r"\w+" if match[1].startswith("__") else match[1])
        return Missing(Lack.KEYWORD, match[2].rstrip("."), module, match[1], suggestion)
    if match := re.search(f"NameError: (?:global )?name {_QUOTED} is not defined", text):
        return Missing(Lack.NAME, match[1], suggestion=suggestion)
    return None


def find_receiver(source: str, name: str) -> str:
    """Return the module in a line such as `tf.train.Saver(...)`, where it goes by its usual alias."""
    match = re.search(rf"\b({'|'.join([*_ALIASES, *_ALIASES.values(), 'keras', 'cv2'])})\.(?:\w+\.)*{name}\b", source)
    return _ALIASES.get(match[1], match[1]) if match else ""
