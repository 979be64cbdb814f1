from collections.abc import Iterator

from zoodoctor.base.prose import format_list
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative, Finding
from zoodoctor.engine.hypothesis import Hypothesis, Origin
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.kit import clues, needs
from zoodoctor.logs.symptom import Phase

_WEIGHTS_FIX = "Build the model in code, and call load_weights on the file."
_REBUILDING_ERRORS = r"(Value|Type|Key|Index|Attribute|Name|NotImplemented|Assertion)Error"
_PLAIN_SAVED_MODEL = (
    "A detection export is a plain SavedModel. Load it with tf.saved_model.load and call it, or one of its signatures."
)


class KerasModelNotRebuildable(Rule):
    """The file does not give Keras enough to rebuild a model.

    Detection exports are plain SavedModels with no Keras metadata, some .h5 files hold only weights, and custom layers
    need their classes. The file itself is valid.
    """

    id = "keras-model-not-rebuildable"
    stage = Stage.GRAPH
    hypotheses = (
        Hypothesis(
            (
                "AutoTrackable' object has no attribute '{name}'",
                "_UserObject' object has no attribute '{name}'",
                "has no attribute '_is_graph_network'",
                "Unable to create a Keras model from",
            ),
            "The SavedModel loads as a plain object, not as a Keras model",
            _PLAIN_SAVED_MODEL,
            Origin.USUAL,
            when=lambda seen: seen["name"] != "add_slot",
            avoid="Loading a detection export and saving it again as .h5.",
        ),
        Hypothesis(
            ("No model found in config", "No model config found in the file", "Cannot create group in read only mode"),
            "The .h5 file holds only weights, and no model",
            _WEIGHTS_FIX,
            Origin.SOLE,
        ),
        Hypothesis(
            (
                "Unknown layer:{name}",
                "Unknown loss function:{name}",
                "Unknown activation function:{name}",
                "Unknown metric function:{name}",
                "Unknown initializer:{name}",
                "Could not locate class '{name}'",
                "Could not locate function '{name}'",
            ),
            "Keras does not know the custom object {object}",
            "Pass its class to load_model in custom_objects.",
            Origin.USUAL,
            values=lambda seen: {"object": seen.word("name")},
            unless=("OpenVINO", "Inference Engine"),
        ),
        Hypothesis(
            ("File format not supported: filepath", "Keras 3 only supports V3"),
            "Keras 3 does not load this format",
            f"{_PLAIN_SAVED_MODEL} keras.layers.TFSMLayer wraps one as a layer.",
            Origin.SOLE,
        ),
        Hypothesis(
            ("Requested the deserialization of a ...Lambda", "potential risk of arbitrary code execution"),
            "The model has a Lambda layer, which Keras loads only when told to trust the file",
            "If the file is yours, pass safe_mode=False to load_model. It runs the code in the file.",
            Origin.SOLE,
        ),
        Hypothesis(
            (
                "Unrecognized keyword arguments passed to {layer}:",
                "Unrecognized keyword arguments: ['batch_shape'",
                "Keyword argument not understood",
                "Could not deserialize class",
                "could not be deserialized properly",
                "Error when deserializing class",
            ),
            "The file was saved by another generation of Keras, whose layers have other settings",
            "Load a Keras 2 file with tf_keras (the package tf-keras), and a Keras 3 file with keras 3; then export "
            "a SavedModel.",
            Origin.USUAL,
            phases=(Phase.LOADING,),
            alternatives=(Alternative("dependency-version-mismatch", "load it under the Keras that saved it"),),
        ),
        Hypothesis(
            (
                "You are trying to load a weight file containing",
                "Layer count mismatch when loading weights",
                "Unable to load weights saved in HDF5 format into a subclassed",
                "A total of ... objects could not be loaded",
                "There is no item named 'config.json'",
                "Weight count mismatch for layer",
                "variables, but received ... variables during loading",
            ),
            "The weights do not fit the model that was built for them",
            "Build exactly the model that saved them, call it once, and then load_weights.",
            Origin.USUAL,
        ),
        Hypothesis(
            clues.ANY_FAILURE,
            "Keras opened the file, and cannot rebuild the model from it: {said}",
            "Load it under the Keras that saved it, "
            f"or pass compile=False if the message is about a loss or a metric. Or: {_WEIGHTS_FIX}",
            Origin.SEVERAL,
            is_general=True,
            frames=("keras", "tf_keras", "tensorflow"),
            context=("keras",),
            when=lambda seen: not seen.says("module '.*' has no attribute"),
            tests=(clues.make_phase_test("it was raised while a model was loaded", Phase.LOADING, _REBUILDING_ERRORS),),
            alternatives=(Alternative("dependency-version-mismatch", "load it under the Keras that saved it"),),
        ),
    )

    def in_files(self, case: Case) -> Iterator[Finding]:
        for file, model in needs.require_keras_files(case):
            if not model.has_architecture:
                evidence = file.quote("it has no model_config")
                yield self.note(
                    f"{file.name} holds only weights, so load_model cannot read it",
                    [evidence],
                    _WEIGHTS_FIX,
                    dedup_key="weights",
                )
            elif (custom := model.custom_layers) and not case.verification:
                evidence = file.quote(f"layer classes: {format_list(custom)}")
                title = f"{file.name} uses layers that Keras does not ship"
                yield self.note(
                    title, [evidence], "Pass their classes to load_model in custom_objects.", dedup_key="custom"
                )
