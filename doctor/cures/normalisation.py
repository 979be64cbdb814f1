"""Local response normalisation, which ovc converts, and wrongly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from zoodoctor.cures.core.libraries import Tensor, np, tf
from zoodoctor.cures.core.lowering import Example, Lowering, Operation


@dataclass(frozen=True)
class LowerResponseNormalisation(Lowering):
    operations: tuple[str, ...] = ("LRN",)

    def lower(self, operation: Operation) -> Tensor:
        values = operation.inputs[0]
        channels = np.arange(operation.require_size(values, 3))
        window = np.abs(channels[:, None] - channels) <= operation.get("depth_radius")
        sums = (values * values) @ window.astype(np.float32)
        return values / (operation.get("bias") + operation.get("alpha") * sums) ** operation.get("beta")

    @staticmethod
    def make_examples(random: np.random.Generator) -> Iterator[Example]:
        settings = {"depth_radius": int(random.integers(1, 4)), "alpha": random.uniform(0.1, 1), "beta": 0.75}
        yield Example(partial(tf.nn.lrn, **settings), [(None, 3, 4, 6)])
