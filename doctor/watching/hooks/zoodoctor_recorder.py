"""Saves what the first few inferences were fed, for zoodoctor to read when the program has ended."""

import json
import os
import sys
import threading
from typing import Any, Dict, List, Optional

_WANTED = 4
"""Inferences after a picture was read. A warm-up on made-up values comes before that."""
_MOST_CALLS = 200
_FIRST_PICTURES, _LAST_PICTURES = 48, 8
_LARGEST_BYTES = 200 << 20


class Recorder:
    def __init__(self, folder: str) -> None:
        self.folder, self.lock = folder, threading.RLock()
        self.models: List[Dict[str, Any]] = []
        self.staged_at: Optional[List[Any]] = None
        self._pictures: List[Any] = []
        self._calls = self._useful = self._files = 0
        self._record: Optional[Dict[str, Any]] = None

    @property
    def has_enough(self) -> bool:
        return self._useful >= _WANTED or self._calls >= _MOST_CALLS

    def name_file(self, suffix: str) -> str:
        self._files += 1
        return os.path.join(self.folder, f"{os.getpid()}-{self._files:04}{suffix}")

    def add_picture(self, source: Any) -> None:
        """`source` is a path, the bytes of a file, or an array in BGR."""
        if isinstance(source, (str, os.PathLike)):
            source = os.path.abspath(os.fspath(source))
        self._pictures.append(source)
        if len(self._pictures) > _FIRST_PICTURES + _LAST_PICTURES:
            del self._pictures[_FIRST_PICTURES]

    def add_inference(self, inputs: Any, input_names: Any = ()) -> None:
        self._calls += 1
        self._record = None
        arrays = [values for values in list_arrays(inputs).values() if values.ndim >= 3]
        tensor = max(arrays, key=lambda values: values.size, default=None)
        if (
            tensor is None
            or tensor.nbytes > _LARGEST_BYTES
            or not tensor.any()
            or (self._calls > 2 and not self._pictures)
        ):
            return
        if self._pictures:
            self._useful += 1
        shapes = [model for model in self.models if set(input_names) & set(model.get("inputs", ()))]
        self._record = {
            "path": self.name_file(".json"),
            "tensor": self._save(tensor[:1] if tensor.ndim == 4 else tensor),
            "batch": len(tensor) if tensor.ndim == 4 else 1,
            "pictures": [self._keep_picture(index) for index in range(len(self._pictures))],
            "model": (shapes or self.models or [{}])[-1],
            "place": self.staged_at or find_caller(),
            "outputs": {},
            "taken": [],
        }
        self._write()

    def add_outputs(self, outputs: Any) -> None:
        if self._record is not None:
            for name, values in list_arrays(outputs).items():
                if values.nbytes < _LARGEST_BYTES:
                    self._record["outputs"][name] = self._save(values)
            self._write()

    def add_taken(self, names: Any) -> None:
        if self._record is not None and len(self._record["taken"]) < 20:
            self._record["taken"].append([sorted(names), find_caller()])
            self._write()

    def _keep_picture(self, index: int) -> str:
        source = self._pictures[index]
        if isinstance(source, bytes):
            self._pictures[index] = self.name_file(".picture")
            with open(self._pictures[index], "wb") as stream:
                stream.write(source)
        elif not isinstance(source, str):
            self._pictures[index] = self._save(source)
        return str(self._pictures[index])

    def _save(self, values: Any) -> str:
        path = self.name_file(".npy")
        sys.modules["numpy"].save(path, values)
        return path

    def _write(self) -> None:
        assert self._record is not None
        with open(self._record["path"], "w") as stream:
            json.dump(self._record, stream)


def list_arrays(given: Any, name: str = "0") -> "Dict[str, Any]":
    """Return the numeric arrays in whatever a framework takes or gives, by their names or positions."""
    numpy = sys.modules["numpy"]
    if hasattr(given, "items") or (isinstance(given, (list, tuple)) and len(given) < 20):
        found = {}
        for key, part in given.items() if hasattr(given, "items") else enumerate(given):
            found.update(list_arrays(part, name_port(key)))
        return found
    if type(given).__module__.startswith("openvino"):
        given = given.data
    if not isinstance(given, numpy.ndarray) and not hasattr(given, "_numpy"):  # a symbolic tensor has no values
        return {}
    values = numpy.asarray(given)
    return {name: values} if values.dtype.kind in "fiu" else {}


def name_port(key: Any) -> str:
    if hasattr(key, "get_names"):
        return str(min(key.get_names(), key=len, default=key.get_node().get_friendly_name()))
    return str(getattr(key, "name", key))


def find_caller() -> "List[Any]":
    """Return the file and the line of the user's own code that is running."""
    frame = sys._getframe()  # type: Any
    here = os.path.dirname(__file__)
    while frame.f_back and (frame.f_code.co_filename.startswith(here) or "-packages" in frame.f_code.co_filename):
        frame = frame.f_back
    return [os.path.abspath(frame.f_code.co_filename), frame.f_lineno]
