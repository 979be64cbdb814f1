import re
from collections.abc import Iterator

from zoodoctor.kit import (
    Case,
    Evidence,
    Finding,
    Fix,
    Hit,
    Job,
    KerasModel,
    Rule,
    Sign,
    Stage,
    advising,
    converting,
    export_code,
    listed,
    need,
    paths,
    pip,
)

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

    def in_model(self, case: Case) -> Iterator[Finding]:
        model = case.model
        content = need(model.content if isinstance(model, KerasModel) else None, "no Keras file")
        if model is None or not content.has_architecture:
            return
        fix, why = converting(case, "Export it as a SavedModel, and convert that."), ""
        if content.holds_code:
            own = listed(content.custom_layers) or "a Lambda layer"
            why = f", and loading it runs code ({own})"
            words = [case.shell.python, "-c", export_code(content, trusted=True), paths.not_a_flag(model.file.shown)]
            classes = " Import its classes first, and name them in custom_objects." * bool(content.custom_layers)
            lines = case.shell.chain(case.shell.join([*words, "saved_model"]), "ovc saved_model")
            fix = Fix(f"If you trust the file, export it yourself.{classes} {lines}")
        elif content.needs_keras_2 and not case.command:
            why = ", and only Keras 2 loads it"
            summary = "Install tf-keras, of the same version as TensorFlow, and run zoodoctor again for the command."
            fix = advising(case, summary, pip.install(case, "tf-keras>=2.16", job=Job.OVC))
        evidence = Evidence(model.file.shown, None, f"it is {model.file.kind.value}")
        yield self.note(
            f"No converter reads {model.file.name} before it is exported{why}", [evidence], fix, fault="file"
        )
