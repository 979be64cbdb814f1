"""Flex operators, and built-in ones that equal a TensorFlow operation. Each is converted alone, through TensorFlow."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from zoodoctor.cures.core.graphs import (
    ConvertGraph,
    list_results,
)
from zoodoctor.cures.core.libraries import Tensor, np, ov, tf
from zoodoctor.cures.core.lite import LiteBuilder, LiteCure
from zoodoctor.cures.core.lite_file import LiteOperator
from zoodoctor.cures.core.lowering import Example, wrap_in_graph
from zoodoctor.cures.core.plan import Step

# Each takes the operator's options, then its inputs.
_BUILTIN_TWINS: dict[str, Callable[..., Any]] = {
    "ATAN2": lambda _, y, x: tf.atan2(y, x),
    "BITWISE_XOR": lambda _, x, y: tf.bitwise.bitwise_xor(x, y),
    "BUCKETIZE": lambda o, x: tf.raw_ops.Bucketize(input=x, boundaries=o.boundaries.tolist()),
    "FAKE_QUANT": lambda o, x: tf.quantization.fake_quant_with_min_max_args(x, o.min, o.max, o.numBits, o.narrowRange),
    "LOCAL_RESPONSE_NORMALIZATION": lambda o, x: tf.nn.lrn(x, o.radius, o.bias, o.alpha, o.beta),
    "MATRIX_SET_DIAG": lambda _, x, diagonal: tf.linalg.set_diag(x, diagonal),
    "NON_MAX_SUPPRESSION_V4": lambda _, *inputs: _suppress_padded(*inputs, 0.0)[::2],
    "NON_MAX_SUPPRESSION_V5": lambda _, *inputs: _suppress_padded(*inputs),
    "RELU_N1_TO_1": lambda _, x: tf.clip_by_value(x, -1, 1),
    "RIGHT_SHIFT": lambda _, x, y: tf.bitwise.right_shift(x, y),
    "SPARSE_TO_DENSE": lambda _, at, shape, values, rest: tf.compat.v1.sparse_to_dense(at, shape, values, rest),
    "UNSORTED_SEGMENT_MAX": lambda _, *inputs: tf.math.unsorted_segment_max(*inputs),
    "UNSORTED_SEGMENT_MIN": lambda _, *inputs: tf.math.unsorted_segment_min(*inputs),
    "UNSORTED_SEGMENT_PROD": lambda _, *inputs: tf.math.unsorted_segment_prod(*inputs),
    "UNSORTED_SEGMENT_SUM": lambda _, *inputs: tf.math.unsorted_segment_sum(*inputs),
}


@dataclass(frozen=True)
class RebuildThroughTensorFlow(LiteCure):
    operations: tuple[str, ...] = ("Flex", *_BUILTIN_TWINS)
    """`Flex` stands for every TensorFlow operation."""
    lowerings: tuple[Step, ...] = ()
    """The cures for operations that ovc lacks in TensorFlow too."""

    def claims(self, operator: LiteOperator) -> bool:
        return operator.type in self.operations or (operator.type.startswith("Flex") and "Flex" in self.operations)

    def build(self, operator: LiteOperator, builder: LiteBuilder) -> None:
        file = builder.file
        tensors = [file.tensors[index] for index in operator.inputs + operator.outputs]
        if any(file.get_type(tensor) in ("string", "variant", "resource") for tensor in tensors):
            operator.decline("it passes text, a list or a resource, which no tensor of an IR can hold")
        is_quantized = {index: file.get_quantization(file.tensors[index]) is not None for index in operator.inputs}
        constants = {i: None if is_quantized[i] else file.read_constant(file.tensors[i]) for i in operator.inputs}
        varying = {
            i: builder.read_float(i) if is_quantized[i] else builder.read(i) for i in constants if constants[i] is None
        }

        def call(*given: Tensor) -> Any:
            values = constants | dict(zip(varying, given, strict=True))
            return _call_tensorflow(operator, [tf.convert_to_tensor(values[index]) for index in operator.inputs])

        shapes = {index: [size if size >= 0 else None for size in file.get_signature(index)] for index in varying}
        work = replace(builder.work, translations={}, model=None)
        work.graph, work.outputs = wrap_in_graph(
            call, [(x.get_element_type().to_dtype(), shapes[i]) for i, x in varying.items()]
        )
        for step in (*self.lowerings, ConvertGraph()):
            step.apply(work)
        sources = {f"input_{position}": value for position, value in enumerate(varying.values())}
        for port in work.model.inputs:
            source = sources[min(port.get_names())]
            for reader in port.get_target_inputs():
                reader.replace_source_output(source.output(0) if isinstance(source, ov.Node) else source)
        for position, index in enumerate(operator.outputs):
            result = work.model.output(f"output_{position}").get_node().input_value(0)
            result.get_tensor().set_names(set())
            builder.write_float(index, result)

    def compute(self, operator: LiteOperator, *inputs: Any) -> Sequence[Any]:
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            return list(session.run(_call_tensorflow(operator, [tf.constant(value) for value in inputs])))

    def describe(self) -> str:
        return f"convert its {' and '.join(self.operations)} operators through TensorFlow"

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        yield Example(lambda x: tf.math.erf(x * float(random.normal())), [(None, 4)])
        yield Example(lambda x: tf.math.lgamma(tf.abs(x) + 1) + tf.nn.lrn(x, 1), [(1, 3, 3, 4)])
        yield Example(lambda x, y: tf.atan2(x, y), [(2, 5)] * 2)


def _call_tensorflow(operator: LiteOperator, inputs: list[Tensor]) -> Any:
    if operator.type in _BUILTIN_TWINS:
        return _BUILTIN_TWINS[operator.type](operator.raw.builtinOptions, *inputs)
    from flatbuffers import flexbuffers

    # The node is a serialised message, stored as a string.
    node = tf.compat.v1.NodeDef.FromString(
        bytes(flexbuffers.GetRoot(operator.custom_options).AsVector[1].AsStringBytes)
    )
    if f"Flex{node.op}" != operator.type:
        operator.decline(f"it holds another operation, {node.op}")
    kinds = [kind for _, kind in list_results(node)]
    return tf.compat.v1.get_default_graph().create_op(node.op, inputs, kinds, attrs=dict(node.attr)).outputs


def _suppress_padded(boxes: Tensor, scores: Tensor, most: Tensor, *limits: Tensor) -> list[Tensor]:
    kept, kept_scores = tf.image.non_max_suppression_with_scores(boxes, scores, most, *limits)
    padding = [[0, most - tf.size(kept)]]
    return [tf.pad(kept, padding), tf.pad(kept_scores, padding), tf.size(kept)]
