"""Determinants, linear systems and Cholesky factors of small matrices, by elimination that is written out in full."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation

_LARGEST_MATRIX = 64


@dataclass(frozen=True)
class LowerLinearAlgebra(Lowering):
    operations: tuple[str, ...] = (
        "Cholesky", "LogMatrixDeterminant", "MatrixDeterminant", "MatrixSolve", "MatrixTriangularSolve",
    )  # fmt: skip

    def lower(self, operation: Operation) -> Tensor | Sequence[Tensor]:
        matrices = operation.inputs[0]
        size = operation.require_size(matrices, -1)
        if size > _LARGEST_MATRIX or matrices.dtype.is_complex:
            operation.decline(f"only real matrices of up to {_LARGEST_MATRIX} rows are written out")
        if operation.type == "Cholesky":
            return _factor_cholesky(matrices, size)
        if operation.type.endswith("Determinant"):
            pivots = _eliminate(matrices[None], size)[0][0]
            if operation.type == "MatrixDeterminant":
                return tf.reduce_prod(pivots, -1)
            negatives = tf.reduce_sum(tf.cast(pivots < 0, tf.int32), -1)
            signs = tf.where(tf.reduce_any(tf.equal(pivots, 0), -1), 0, 1 - negatives % 2 * 2)
            return signs, tf.reduce_sum(tf.math.log(tf.abs(pivots)), -1)
        if operation.type == "MatrixTriangularSolve":
            lower = np.tri(size, dtype=bool)
            matrices = tf.where(lower if operation.get("lower") else lower.T, matrices, 0)
        if operation.get("adjoint"):
            matrices = tf.linalg.matrix_transpose(matrices)
        # Adding zeros broadcasts the two batches against each other.
        sides = operation.inputs[1] + tf.zeros_like(matrices[..., :1])
        matrices += tf.zeros_like(sides[..., :1])
        return _eliminate(tf.concat([matrices, sides], -1), size)[1][..., size:]

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        size = int(random.integers(2, 6))
        square, eye = (None, size, size), np.eye(size, dtype="float32")
        shuffled = 4 * size * eye[random.permutation(size)]
        yield Example(lambda x: tf.linalg.det(x + shuffled), [square])
        yield Example(lambda x: tf.linalg.slogdet(x + shuffled), [(size, size)])
        yield Example(lambda x, y: tf.linalg.solve(x + shuffled, y, adjoint=size % 2 == 0), [square, (None, size, 2)])
        yield Example(lambda x, y: tf.linalg.triangular_solve(x + 9 * eye, y, size > 3), [square, (size, 2)])
        yield Example(lambda x: tf.linalg.cholesky(tf.matmul(x, x, transpose_b=True) + eye), [square])


def _eliminate(rows: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Eliminate with partial pivoting. Return the pivots, negated where rows were swapped, and the reduced rows."""
    pivots = []
    for step in range(size):
        is_current = (np.arange(size) == step)[:, None]
        candidates = tf.where(np.arange(size) >= step, tf.abs(rows[..., step]), -1)
        best = tf.argmax(candidates, -1, tf.int32)
        is_best = tf.equal(best[..., None], np.arange(size, dtype="int32"))[..., None]
        chosen = tf.reduce_sum(tf.where(is_best, rows, 0), -2, keepdims=True)
        rows = tf.where(is_best, rows[..., step : step + 1, :], rows)
        pivot = chosen[..., step : step + 1]
        pivots.append(tf.where(tf.equal(best, step), pivot[..., 0, 0], -pivot[..., 0, 0]))
        chosen = tf.math.divide_no_nan(chosen, pivot)
        rows = tf.where(is_current, chosen, rows - rows[..., step : step + 1] * chosen)
    return tf.stack(pivots, -1), rows


def _factor_cholesky(matrices: Tensor, size: int) -> Tensor:
    columns = []
    for step in range(size):
        column = tf.where(np.arange(size) >= step, matrices[..., step] / tf.sqrt(matrices[..., step, step, None]), 0)
        matrices -= column[..., None] * column[..., None, :]
        columns.append(column)
    return tf.stack(columns, -1)
