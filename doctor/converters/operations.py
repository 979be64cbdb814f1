"""Which TensorFlow operations a converter reads."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from zoodoctor.readers.graph import Node

from .converter import Obstacle
from .releases import LAST_MODEL_OPTIMIZER, LATEST, Release, parse_release

CONFIRMED_BOUNDARIES = frozenset(
    {"LeakyRelu", "FakeQuantWithMinMaxVars", "AddV2", "BatchMatMulV2", "FusedBatchNormV3", "NonMaxSuppressionV5",
     "SparseToDense", "IdentityN", "Einsum"}
)  # fmt: skip
"""Operations known to stop the releases before their first. For the others that is read from the source alone."""


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads((Path(__file__).parent / "data" / "operations.json").read_text())
    return table


def first_release(operation: str) -> Release | None:
    """The first release whose Model Optimizer reads the operation on the path that a JSON selects."""
    name = _table()["legacy"].get(operation)
    return parse_release(name) if name else None


def frontend_reads(operation: str, release: Release) -> bool:
    """Whether ovc, or Model Optimizer from 2023.0 without a JSON, may read it. Earlier frontends read fewer."""
    return operation in _table()["frontend_2024_6" if release <= LAST_MODEL_OPTIMIZER else "frontend_latest"]


def arrives_after(operation: str, release: Release) -> Release | None:
    """The later Model Optimizer that first reads an operation which this release does not."""
    first = first_release(operation)
    # Up to 2019 R1 many plain operations were read by code that the table's method does not see.
    doubtful = first is not None and first <= Release(2019, 2) and operation not in CONFIRMED_BOUNDARIES
    return first if first is not None and first > release and not doubtful else None


_STRUCTURAL = frozenset({"Placeholder", "NoOp", "Identity", "Assert"})


def kinds_of(nodes: Iterable[Node]) -> list[Node]:
    """One node for each operation that needs a translation."""
    return list({node.op: node for node in nodes if node.op not in _STRUCTURAL}.values())


def frontend_obstacles(nodes: Iterable[Node], release: Release) -> list[Obstacle]:
    unread = (node for node in kinds_of(nodes) if not frontend_reads(node.op, release))
    return [Obstacle(node, LATEST if frontend_reads(node.op, LATEST) else None) for node in unread]
