"""The heavy libraries. Each is imported when it is first used, so that a plan loads only those that it needs."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Tensor", "np", "ops", "ov", "tf"]


class _Library:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self._name), attribute)


if TYPE_CHECKING:
    import numpy as np
    import openvino as ov
    import openvino.opset13 as ops
    import tensorflow as tf
else:
    np, ov, ops, tf = map(_Library, ("numpy", "openvino", "openvino.opset13", "tensorflow"))

Tensor = Any
"""A symbolic tensor, of TensorFlow or of OpenVINO."""
