"""Why a model has an operation that no converter translates, where the operation gives that away."""

import re
from collections.abc import Iterable
from dataclasses import replace

from zoodoctor.base import paths
from zoodoctor.base.prose import sentences
from zoodoctor.commands.advice import Advice
from zoodoctor.commands.environments import Job
from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Fix
from zoodoctor.engine.rule import advising

from .pip import install

CURABLE_OPERATIONS = (
    r"CombinedNonMaxSuppression|ResizeBicubic|ScaleAndTranslate|Dilation2D|SegmentMean|Decode(Jpeg|Png|Bmp|Image)"
)
_CURE = "Or let `zoodoctor verify --fix` cure it: that keeps an IR only if it agrees."
_ON_STRINGS = r"String|.*Regex|Sentencepiece|Wordpiece|CaseFold|Ragged|LookupTable|HashTable"
_CAUSES = (
    (r"Decode(Jpeg|Png|Bmp|Gif|Image)", "Export the model with a pixel input, and decode in the application."),
    (r"XlaCallModule", "The model was exported from Keras's JAX back end, as one opaque module. Export it again with "
     "KERAS_BACKEND=tensorflow."),
    (r"(Eager)?PyFunc", "That is a tf.py_function or tf.numpy_function, whose Python body is not in the file. Write it "
     "with TensorFlow's operations, or do that step in the application."),
    (r"Flex", "That is a TensorFlow operation inside TensorFlow Lite (SELECT_TF_OPS). Convert the original SavedModel "
     "instead of the .tflite."),
    (r"(UNI|BI)DIRECTIONAL_SEQUENCE|LSTM$|RNN$|SVDF", "That is a fused TensorFlow Lite layer with state. Convert the "
     "original SavedModel, or write the .tflite with unroll=True."),
    (_ON_STRINGS, "Operations on strings need the package openvino-tokenizers, of the same release as openvino."),
    (r"CombinedNonMaxSuppression", "Export with tf.image.non_max_suppression in place of "
     "CombinedNonMaxSuppression, or without that last step."),
    (r"ScaleAndTranslate|Resize(Bicubic|Area)", "Resize with the bilinear method and antialias=False, or in the "
                                                "application."),
    (r"CudnnRNN", "That is the GPU's own recurrent kernel. Export again on the CPU (CUDA_VISIBLE_DEVICES=-1)."),
)  # fmt: skip


def operation_remedy(names: Iterable[str], can_cut: bool) -> str:
    """`can_cut` is for Model Optimizer's --output. ovc cannot cut."""
    found = list(names)
    known = [cause for pattern, cause in _CAUSES if any(re.match(pattern, name) for name in found)]
    cut = "cut the graph before it with --output" if can_cut else "export the model up to that operation"
    general = (
        f"Try the newest release first. Otherwise {cut} and do that step in the application, or write an extension."
    )
    return sentences(*known) or general


def operation_fix(case: Case, names: Iterable[str], summary: str) -> Fix:
    """With the command that cures these operations under ovc, where there is one."""
    found = list(names)
    if found and all(re.match(_ON_STRINGS, name) for name in found):
        return advising(case, summary, install(case, "openvino-tokenizers", "openvino", job=Job.TOKENIZERS))
    cure = curing(case, found) if found else None
    return replace(cure, summary=sentences(summary, cure.summary)) if cure else Fix(summary)


def curing(case: Case, operations: Iterable[str] = ()) -> Fix | None:
    """Points to `verify --fix`, unless that is what runs, or it has no cure for one of these operations."""
    if case.verification or not all(re.match(CURABLE_OPERATIONS, name) for name in operations):
        return None
    if not case.model:
        logged = case.run.subject if case.run else None
        steps = (("zoodoctor", "verify", paths.not_a_flag(logged), "--fix", "fixed"),) if logged else ()
        return advising(case, _CURE, Advice(steps))
    archive = case.workspace.found.archive if case.workspace else None
    shown = (
        archive.shown
        if archive
        else paths.parent(case.model.file.shown)
        if case.graph and case.graph.is_saved_model
        else case.model.file.shown
    )
    words = ["zoodoctor", "verify", paths.not_a_flag(shown or "."), "--fix", "fixed"]
    return Fix(_CURE, case.shell.join(words))
