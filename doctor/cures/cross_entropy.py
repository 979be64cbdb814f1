"""The fused softmax cross-entropies, which give the loss and its gradient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation


@dataclass(frozen=True)
class LowerCrossEntropy(Lowering):
    operations: tuple[str, ...] = ("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits")

    def lower(self, operation: Operation) -> Sequence[Tensor]:
        logits, labels = operation.inputs
        if operation.type.startswith("Sparse"):
            labels = tf.cast(tf.equal(tf.cast(labels, tf.int32)[:, None], tf.range(tf.shape(logits)[1])), logits.dtype)
        return -tf.reduce_sum(labels * tf.nn.log_softmax(logits), 1), tf.nn.softmax(logits) - labels

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        labels = random.integers(0, 5, 3)
        yield Example(lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels, x), [(3, 5)])
        yield Example(lambda x, y: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(y), x), [(None, 4)] * 2)
