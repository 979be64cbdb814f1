"""From a model to an IR."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
import openvino.opset13 as ops


def converted(graph: Any, scratch: str, translations: dict[str, Any] | None = None) -> Any:
    from openvino.frontend import ConversionExtension

    Path(scratch, "frozen.pb").write_bytes(graph.SerializeToString())
    extensions = [ConversionExtension(name, translate) for name, translate in (translations or {}).items()]
    model = ov.convert_model(f"{scratch}/frozen.pb", extension=extensions or None, share_weights=False)
    for port in model.inputs + model.outputs:
        port.get_tensor().add_names({name.removesuffix(":0") for name in port.get_names()})
    return model


def compress_what_fits(model: Any) -> None:
    """To FP16, but for the constants that hold a value past its range."""
    for node in model.get_ops():
        if node.get_type_name() == "Constant" and node.get_element_type() == ov.Type.f32:
            values = node.get_data()
            if values.size > 16 and np.abs(values).max() <= 65504:
                node.output(0).replace(ops.convert(ops.constant(values.astype(np.float16)), "f32").output(0))
