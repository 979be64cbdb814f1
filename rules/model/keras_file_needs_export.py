import re

from zoodoctor.kit import Case, Hit, Rule, Sign, Stage

_FIX = (
    "Load it with keras.saving.load_model, write a SavedModel with model.export(DIR), and convert DIR (Model "
    "Optimizer: "
    "--saved_model_dir). Under Keras 2, model.save(DIR) writes it."
)
_KERAS_BYTES = ('has no field named "PK"', "Interpreting non ascii codepoint 137")


def _names_keras_file(case: Case, hit: Hit) -> bool:
    run = case.run
    return bool(
        run
        and (
            re.search(r"\.(keras|h5|hdf5)\b", f"{hit['path']} {run.invocation.source or run.text}")
            or run.mentions(*_KERAS_BYTES)
        )
    )


class KerasFileNeedsExport(Rule):
    """A Keras file must become a SavedModel before it is converted.

    No converter reads `.keras` or `.h5`. In Keras 3, `model.export(DIR)` writes a SavedModel, and `model.save(DIR)`
    raises. On the file alone this is a note.
    """

    id = "keras-file-needs-export"
    stage = Stage.GRAPH
    signs = (
        Sign(
            (
                "Cannot recognize input model",
                "Unable to read the model: {path} Please",
                "cannot read the model file: {path} is incorrect",
                "can not be deduced from the given options",
            ),
            "The converter was given a Keras file, which it does not read",
            _FIX,
            when=_names_keras_file,
        ),
        Sign(
            ("Invalid filepath extension for saving", "The `save_format` argument is deprecated in Keras 3"),
            "Keras 3 does not write a SavedModel with model.save",
            "Call model.export(DIR) for a SavedModel to convert; model.save takes only .keras and .h5.",
        ),
    )
