"""Code or packages that were made for Keras 2, under the Keras 3 that TensorFlow brings from 2.16 on."""

from zoodoctor.engine.hypothesis import Hypothesis, Origin, Test
from zoodoctor.kit import pip

_USE_KERAS_2 = (
    "From TensorFlow 2.16 on, tf.keras is Keras 3. "
    "Install tf-keras, and build the model with `import tf_keras as keras` "
    "(or set TF_USE_LEGACY_KERAS=1 before TensorFlow is imported)."
)

KERAS = (
    Hypothesis(
        (
            "Only instances of `keras.Layer` can be added to a Sequential model. Received: <tensorflow_hub",
            "Only instances of `keras.Layer` can be added to a Sequential model. Received: <tf_keras",
            "Your currently installed version of Keras is Keras 3, but this is not yet supported",
        ),
        "A Keras 2 layer or package is used with Keras 3",
        _USE_KERAS_2,
        Origin.SOLE,
        command=lambda seen: pip.install_keras_2(seen.case),
    ),
    Hypothesis(
        (
            "`to_quantize` can only either be a keras Sequential or Functional model",
            "`prune_low_magnitude` can only prune an object of the following types",
            "Data of type <class 'keras.src.backend.common.keras_tensor.KerasTensor'> is not allowed",
            "Exception encountered when calling layer ... (type KerasLayer)",
            "object has no attribute '_get_save_spec'",
            "has no attribute '_is_graph_network'...keras.src",
        ),
        "A package that was written for Keras 2 was given a Keras 3 model",
        _USE_KERAS_2,
        Origin.USUAL,
        command=lambda seen: pip.install_keras_2(seen.case),
    ),
    Hypothesis(
        ("ReadVariableOp...error: missing attribute 'value'",),
        "The TensorFlow Lite converter of TensorFlow 2.16 aborts on a Keras 3 model",
        "Use TensorFlow 2.17 or later; or call model.export(DIR) and convert that SavedModel; or build the model with "
        "tf_keras.",
        Origin.USUAL,
    ),
    Hypothesis(
        (
            "this __dict__ descriptor does not support '_DictWrapper' objects",
            "does not support '_TupleWrapper' objects",
        ),
        "wrapt 1.15 or later breaks TensorFlow's wrappers, above all on Python 3.12",
        "Set WRAPT_DISABLE_EXTENSIONS=true before Python starts, or go back to wrapt 1.14.",
        Origin.SOLE,
    ),
    Hypothesis(
        (
            "Unrecognized keyword arguments passed to",
            "Argument(s) not recognized:",
            "got an unexpected keyword argument",
        ),
        "The code passes {name}, which another version of the library took",
        "Look up what took its place; Keras 3 dropped many keywords of Keras 2. Or run the code under its own version.",
        Origin.USUAL,
        is_general=True,
        tests=(Test("an earlier or later release has that keyword", lambda seen: seen.symptom.asks_for_former_name),),
        values=lambda seen: {"name": lacking.name if (lacking := seen.symptom.missing) else "a keyword"},
    ),
    Hypothesis(
        (
            "The filepath provided must end in `.keras`",
            "The filename must end in `.weights.h5`",
            "must end in `.weights.h5`",
        ),
        "The code names its files as Keras 2 did, and Keras 3 demands other endings",
        "End a model's file in .keras, and a file of weights in .weights.h5.",
        Origin.USUAL,
    ),
    Hypothesis(
        ("KeyError: 'acc'", "KeyError: 'val_acc'"),
        "The code reads the history under Keras's old name for accuracy",
        "Write accuracy and val_accuracy.",
        Origin.USUAL,
        tests=(Test("the line reads a history", lambda seen: seen.runs("hist")),),
    ),
    Hypothesis(
        ("add_weight() got multiple values for argument 'shape'",),
        "The layer calls add_weight as Keras 2 did, with the name first",
        "Write add_weight(name=..., shape=...).",
        Origin.SOLE,
    ),
)
