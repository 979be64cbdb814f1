"""Complex constants and exponentials, as in tf.signal.dct. ovc knows a complex tensor only by its two real parts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from zoodoctor.cures.core.graphs import NodeDef, list_results
from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation


@dataclass(frozen=True)
class LowerComplexNumbers(Lowering):
    operations: tuple[str, ...] = ("ComplexTypeMark",)
    """This is how ovc names any complex tensor that it could not translate."""

    def describe(self) -> str:
        return "split complex constants and exponentials into their real parts"

    def handles(self, node: NodeDef) -> bool:
        return node.op in ("Const", "Exp", "Neg") and tf.as_dtype(list_results(node)[0][1]).is_complex

    def lower(self, operation: Operation) -> Tensor:
        real, imaginary = tf.math.real(operation.inputs[0]), tf.math.imag(operation.inputs[0])
        if operation.type == "Neg":
            return tf.complex(-real, -imaginary)
        return tf.complex(tf.exp(real) * tf.cos(imaginary), tf.exp(real) * tf.sin(imaginary))

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        length = int(random.integers(5, 20))
        yield Example(lambda x: tf.signal.dct(x, norm="ortho"), [(None, length)])
        yield Example(lambda x, y: tf.math.imag(tf.exp(-tf.complex(x, y)) * (1 + 2j)), [(2, length), (2, length)])
