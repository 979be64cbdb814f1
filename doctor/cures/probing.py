"""Any operation that only moves its inputs' values, or is linear in them, found out by running it.

An operation that moves values is run on their positions, and becomes a gather. A linear one is run on each row of an
identity, and becomes a matrix. Either result is first tried on random inputs, since nothing else is known about it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation

_MOST_MOVED = 16_000_000
"""Positions are passed as floats, which hold integers up to here."""
_MOST_PROBES = 20_000
_MOST_WEIGHTS = 16_000_000


@dataclass(frozen=True)
class LowerByProbing(Lowering):
    operations: tuple[str, ...] = (
        "AvgPool3DGrad", "AvgPoolGrad", "BatchToSpace", "BroadcastGradientArgs", "ConcatOffset", "Diag", "DiagPart",
        "ExtractGlimpse", "ExtractGlimpseV2", "ExtractVolumePatches", "MatrixDiagPart", "MatrixDiagPartV2",
        "MatrixDiagPartV3", "MatrixDiagV2", "MatrixDiagV3", "MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3",
        "MirrorPadGrad", "ResizeBilinearGrad", "ResizeNearestNeighborGrad", "SpaceToBatch", "StridedSliceGrad",
        "TensorStridedSliceUpdate",
    )  # fmt: skip

    def lower(self, operation: Operation) -> Sequence[Tensor]:
        if operation.original.op_def.is_stateful:
            operation.decline("it is random, or has state")
        probe = _Probe(operation)
        flat = tf.concat([tf.reshape(operation.inputs[i], [-1, size]) for i, size in probe.sizes.items()], 1)
        results = []
        for index, zero in enumerate(probe.run(np.zeros(probe.count))):
            values = probe.gather(flat, index) if probe.is_only_moving(index) else probe.multiply(flat, index)
            results.append(tf.reshape(values, [-1, *zero.shape[1:]] if probe.has_batch else zero.shape))
        return results

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        size, k = int(random.integers(3, 6)), int(random.integers(-1, 2))
        yield Example(tf.linalg.tensor_diag, [(size,)])
        yield Example(partial(tf.linalg.diag, k=k, padding_value=2.0), [(None, size)])
        yield Example(partial(tf.linalg.diag_part, k=(-1, 1), padding_value=-1.0), [(2, size, 4)])
        yield Example(tf.linalg.set_diag, [(None, size, size), (None, size)])
        window = (1, 2, size - 1, 2, 1)
        yield Example(lambda x: tf.extract_volume_patches(x, window, (1, 1, 2, 2, 1), "SAME"), [(None, 3, 6, 5, 2)])
        offsets = random.uniform(-0.9, 0.9, (1, 2)).astype("float32")
        yield Example(lambda x: tf.image.extract_glimpse(x, (size, 4), offsets, noise="zero"), [(1, 9, 8, 2)])
        yield Example(lambda x: tf.gradients(tf.nn.avg_pool2d(x, 3, 2, "SAME") ** 2, x), [(1, size + 2, 6, 2)])


class _Probe:
    """Sees the operation as a function of one vector: its varying inputs, of one sample, flattened and joined."""

    def __init__(self, operation: Operation) -> None:
        self._operation = operation
        varying = {i: tensor for i, tensor in enumerate(operation.inputs) if operation.values[i] is None}
        types = {tensor.dtype for tensor in varying.values()}
        if len(types) > 1 or not all(kind.is_numeric for kind in types):
            operation.decline("its varying inputs are not numbers of one type")
        self._dtype = next(iter(varying.values())).dtype.as_numpy_dtype
        self.has_batch = all(operation.require_rank(t) > 1 and t.shape[0] is None for t in varying.values())
        first = 1 if self.has_batch else 0
        self._shapes = {
            i: [1] * first + [operation.require_size(t, axis) for axis in range(first, operation.require_rank(t))]
            for i, t in varying.items()
        }
        self.sizes = {index: int(np.prod(shape)) for index, shape in self._shapes.items()}
        self.count = sum(self.sizes.values())
        random = np.random.default_rng(0)
        self._trials = [(random.normal(size=self.count) * scale).astype(self._dtype) for scale in (0.01, 1, 30, 3000)]

    def run(self, vector: Any) -> list[Any]:
        values = list(self._operation.values)
        parts = np.split(vector.astype(self._dtype), np.cumsum(list(self.sizes.values()))[:-1])
        for (index, shape), part in zip(self._shapes.items(), parts, strict=True):
            values[index] = part.reshape(shape)
        try:
            return [np.asarray(result) for result in self._operation.run(*values)]
        except tf.errors.OpError:
            self._operation.decline("it is not linear, and there is no lowering for it")

    def _find_sources(self, output: int) -> tuple[Any, Any]:
        """Return for each result the position that it comes from, or -1; and the results that come from nowhere."""
        fixed = self.run(np.zeros(self.count))[output].ravel()
        moved = self.run(np.arange(1, self.count + 1))[output].ravel() - fixed.astype(float)
        return np.clip(np.nan_to_num(moved), 0, self.count).astype(np.int32) - 1, fixed

    def is_only_moving(self, output: int) -> bool:
        if self.count > _MOST_MOVED or self.run(self._trials[0])[output].dtype != self._dtype:
            return False
        sources, fixed = self._find_sources(output)
        return all(
            np.array_equal(self.run(t)[output].ravel(), np.where(sources < 0, fixed, t[sources])) for t in self._trials
        )

    def gather(self, flat: Tensor, output: int) -> Tensor:
        sources, fixed = self._find_sources(output)
        gathered = tf.gather(flat, np.maximum(sources, 0), axis=1)
        return tf.where(sources < 0, fixed, gathered) if (sources < 0).any() else gathered

    def multiply(self, flat: Tensor, output: int) -> Tensor:
        offset = self.run(np.zeros(self.count))[output].ravel()
        first, second = (self.run(trial)[output].ravel() for trial in self._trials[1:3])
        joint = self.run(self._trials[1] + self._trials[2])[output].ravel()
        if offset.dtype.kind != "f" or not _is_close(joint + offset, first, second):
            self._operation.decline("it is not linear, and there is no lowering for it")
        if self.count > _MOST_PROBES or self.count * offset.size > _MOST_WEIGHTS * 8:
            self._operation.decline(f"its {self.count:,} inputs are too many for a matrix")
        positions = np.arange(self.count)
        matrix = np.stack([self.run(positions == row)[output].ravel() - offset for row in positions])
        if not all(_is_close(self.run(trial)[output].ravel(), trial @ matrix, offset) for trial in self._trials):
            self._operation.decline("it is not linear, and there is no lowering for it")
        taps = max(1, int(np.count_nonzero(matrix, axis=0).max()))
        if taps * offset.size > _MOST_WEIGHTS:
            self._operation.decline("its matrix would be too large")
        if 4 * taps > self.count:
            return flat @ matrix + offset
        sources = np.argsort(matrix == 0, axis=0, kind="stable")[:taps]
        weights = np.take_along_axis(matrix, sources, 0)
        return tf.reduce_sum(tf.gather(flat, sources.astype(np.int32), axis=1) * weights, 1) + offset


def _is_close(total: Any, first: Any, second: Any) -> bool:
    if not total.shape == first.shape == second.shape:
        return False
    return bool(np.abs(total - first - second).max(initial=0) <= 1e-4 * np.abs(total).max(initial=0))
