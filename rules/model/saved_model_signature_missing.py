from zoodoctor.kit import Alternative, Rule, Sign, Stage, Weight

_SAVE = "Save it again with one: tf.saved_model.save(model, DIR, signatures={{'serving_default': concrete_function}})."


class SavedModelSignatureMissing(Rule):
    """A SavedModel has no signature or no default one, or the loaded object is called in the signature's place.

    ovc converts a SavedModel without a signature into an empty IR, and says SUCCESS. With several and no
    `serving_default`, it merges them all into one model.
    """

    id = "saved-model-signature-missing"
    stage = Stage.GRAPH
    signs = (
        Sign(
            (
                "_UserObject' object is not callable",
                "AutoTrackable' object is not callable",
                "Found zero restored functions for caller",
            ),
            "The loaded SavedModel is called itself, and only its signatures can be",
            "Call loaded.signatures['serving_default'] instead. list(loaded.signatures) shows what there is.",
        ),
        Sign(
            (
                "KeyError: 'serving_default'",
                "Invalid signature key",
                "No signature_def",
                "Only support a single signature key",
                "Only support at least one signature key",
                "Could not find signature",
                "signature_def key...not found",
                "does not contain a signature",
                "endpoint 'serving_default'",
                'Serving signature name: "serving_default" not found',
            ),
            "The SavedModel has no signature of the name that was asked for",
            f"list(loaded.signatures) shows those that it has. If there is none: {_SAVE}",
        ),
        Sign(
            (
                "Could not find matching concrete function to call",
                "Could not find matching function to call loaded from the SavedModel",
            ),
            "The SavedModel holds no function for these arguments",
            "Call one of its signatures with exactly the shape and dtype that the message lists as an option.",
            weight=Weight.LIKELY,
            alternatives=(Alternative("inference-input-mismatch", "compare the arguments' shapes with the options"),),
        ),
    )
