"""No converter reads a Keras file, so it is exported as a SavedModel first."""

from __future__ import annotations

import os
import runpy
import sys
from dataclasses import dataclass
from typing import Any

from zoodoctor.cures.core.libraries import Tensor, tf
from zoodoctor.cures.core.plan import Step, Work


@dataclass(frozen=True)
class ExportKeras(Step):
    needs_keras_2: bool = False

    def apply(self, work: Work) -> None:
        folder, objects = os.path.join(work.scratch, "export"), _import_custom_objects(work.custom_objects)
        if self.needs_keras_2:
            import tf_keras

            tf_keras.models.load_model(work.path, objects, compile=False).save(folder)
        else:
            _export_for_inference(work.path, objects, folder)
        work.path = folder

    def describe(self) -> str:
        return "export the Keras file, without its training behaviour"


def _import_custom_objects(path: str | None) -> dict[str, Any]:
    if path is None:
        return {}
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    names = runpy.run_path(path, run_name=os.path.splitext(os.path.basename(path))[0])
    return {name: value for name, value in names.items() if callable(value) and not name.startswith("__")}


def _export_for_inference(path: str, objects: dict[str, Any], folder: str) -> None:
    """model.export() would leave augmentation layers switched on."""
    import keras

    if path.endswith(
        (".h5", ".hdf5")
    ):  # that format names keras.ops calls by their classes, which Keras does not look up
        operations = {kind.__name__: kind for kind in keras.Operation.__subclasses__()}
        objects = {name: kind for name, kind in operations.items() if not hasattr(keras.layers, name)} | objects
    model = keras.saving.load_model(path, objects, compile=False)
    structure = model.inputs[0] if len(model.inputs) == 1 and isinstance(model, keras.Sequential) else model.input

    def serve(*inputs: Tensor) -> Any:
        return model(keras.tree.pack_sequence_as(structure, list(inputs)), training=False)

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint(
        "serve", serve, [tf.TensorSpec(given.shape, given.dtype, given.name) for given in model.inputs]
    )
    archive.write_out(folder, verbose=False)
