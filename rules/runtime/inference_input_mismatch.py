from zoodoctor.engine.case import Case
from zoodoctor.engine.finding import Alternative, Weight
from zoodoctor.engine.rule import Rule, Stage
from zoodoctor.engine.sign import Sign
from zoodoctor.kit import clues, shapes, stages
from zoodoctor.logs.transcript import Hit
from zoodoctor.readers.graph import shape_text

_RUNTIME = ("openvino", "ie_api", "infer", "input_blob", "exec_net", "compiled_model", "InferenceEngine", "set_tensor")


def _compared(case: Case, hit: Hit) -> dict[str, str]:
    wanted, given = shapes.sizes_in(hit["wanted"]), shapes.sizes_in(hit["given"])
    how, cure = shapes.difference(wanted, given)
    return {"wanted": shape_text(wanted), "given": shape_text(given), "how": how, "cure": cure}


def _has_two_shapes(case: Case, hit: Hit) -> bool:
    return bool(shapes.sizes_in(hit["wanted"])) and len(hit["wanted"] + hit["given"]) < 160


_NUMPY_TYPES = {"f32": "float32", "f16": "float16", "u8": "uint8", "i32": "int32", "i64": "int64"}
_TITLE = "The model takes {wanted}, and the application feeds {given}: {how}"


class InferenceInputMismatch(Rule):
    """The application feeds another shape, layout, type or number of inputs than the model has.

    From 2022.1 an IR keeps TensorFlow's NHWC, where older ones were NCHW, so code that transposes breaks on a newer
    IR. `zoodoctor check` on the model lists its inputs.
    """

    id = "inference-input-mismatch"
    stage = Stage.RUNTIME
    signs = (
        Sign(
            (
                "model input (shape={wanted}) and the tensor (shape={given}) are incompatible",
                "model input (shape={wanted}) and blob (shape={given}) are incompatible",
                "The input blob size is not equal...got {given} expecting {wanted}",
                "input tensor size is not equal to the model input type: got {given} expecting {wanted}",
                "Cannot feed value of shape ({given}) for Tensor ... which has shape '({wanted})'",
                "expected shape=({wanted}), found shape=({given})",
                "Can not cast TensorSpec(shape=({given}), ... to TensorSpec(shape=({wanted}),",
                "Python inputs incompatible with input_signature...shape=({given}), ...TensorSpec(shape=({wanted}),",
            ),
            _TITLE,
            "{cure}",
            when=_has_two_shapes,
            values=_compared,
        ),
        Sign(
            (
                "could not broadcast input array from shape ({given}) into shape ({wanted})",
                "Resulting shape '{given}' after preprocessing is not aligned with original parameter's shape: "
                "{wanted}, input",
            ),
            _TITLE,
            "{cure}",
            context=(*_RUNTIME, "after preprocessing"),
            when=_has_two_shapes,
            values=_compared,
            weight=Weight.LIKELY,
        ),
        Sign(
            (
                "was expected to be a ... tensor but is a",
                "Binding inputs to tf.function",
                "Python inputs incompatible with input_signature",
                "is incompatible with the layer",
                "You must feed a value for placeholder tensor",
                "signature_wrapper(...) missing required",
                "signature_wrapper(...) got unexpected",
                "Cannot feed value of shape",
                "input must be 4-dimensional",
                "Input blob size is not equal network input size",
                "Input tensor size is not equal",
                "Cannot set tensor: Dimension mismatch",
                "Cannot set tensor: Got value of type",
                "Could not set new shape",
                "Can't set input blob",
                "Failed to set input blob",
                "conflicts with the reshape pattern",
                "Can't SetBlob with name",
                "Can't set the input tensor",
                "Tensor with index...has shape",
            ),
            "The application feeds an array of another size or type than the model's input",
            "Compare the array's shape and dtype with the model's input, which `zoodoctor check` prints, and resize "
            "it.",
            weight=Weight.LIKELY,
        ),
        Sign(
            (
                "Failed to set tensor for input with precision: {given}, since the model input tensor precision is: "
                "{wanted}",
                "Failed to set input blob with precision: {given}, if CNNNetwork input blob precision is: {wanted}",
                "Tensor data with element type {given}, is not representable as pointer to {wanted}",
                "The tensor element type is not corresponding with output element type ({given} != {wanted}",
            ),
            "The model's input is {wanted}, and the application feeds {given}",
            "Convert the array to {numpy} with astype, or declare its type with PrePostProcessor.",
            values=lambda _, hit: {
                "numpy": _NUMPY_TYPES.get(hit.word("wanted").lower().replace("fp", "f"), "that type")
            },
        ),
        Sign(
            (
                "must be called on a function with exactly one parameter",
                "must be called on a compiled model with exactly one parameter",
                "must be called on a Model with exactly one parameter",
            ),
            "The model has several inputs, and the application treats it as having one",
            "Feed a dictionary with every input by its name. A converted Faster or Mask R-CNN also has image_info.",
        ),
        Sign(
            (
                "Cannot get input for index",
                "Incompatible inputs of type",
                "Input port for index...was not found",
                "vector::_M_range_check",
                "No input with name",
                "Input for tensor name '...' is not found",
                "Port for tensor name ... was not found",
            ),
            "The application feeds an input that the model does not have",
            "Feed one array for each input, under the names that `zoodoctor check` prints for the IR.",
            context=(*_RUNTIME, "tensor name"),
            weight=Weight.LIKELY,
            alternatives=(Alternative("node-name-wrong", "if only the name differs, use the IR's"),),
        ),
        Sign(
            (
                "Can't add resize for layout without W/H",
                "batch is not set in any layout",
                "Layout...does not have...dimension",
                "Dims and format are inconsistent",
            ),
            "The input's layout is not declared, or does not fit its rank",
            "Declare it with set_layout, as NHWC for a TensorFlow model, on both the tensor and the model.",
        ),
        Sign(
            ("cannot reshape array of size {size} into shape ({wanted})",),
            "The application reshapes its picture to [{wanted}], which its {size} values do not fill",
            "Resize the picture to the input's height and width first. From 2022.1 that input is NHWC, not NCHW.",
            context=_RUNTIME,
            when=lambda case, hit: stages.step_of(case, hit) is not stages.Step.POST_PROCESSING,
            weight=Weight.WEAK,
        ),
        Sign(
            stages.ANY_FAILURE,
            "The runtime refuses what the application feeds it: {said}",
            "Compare the array's shape and dtype with the model's input, which `zoodoctor check` prints.",
            values=clues.said,
            when=lambda case, hit: (
                stages.step_of(case, hit) is stages.Step.INFERRING
                and stages.says(hit, r"(?i)shape|size|dimension|rank|type|precision|input|broadcast")
            ),
            weight=Weight.LAST_RESORT,
        ),
    )
