"""Add the start and end points that close a region, so that Model Optimizer's flood stays inside it."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from .working_graph import WorkingGraph


class Fence(NamedTuple):
    starts: list[str]
    ends: list[str]
    region: set[str]


def make_fence(
    working: WorkingGraph, starts: Sequence[str], ends: Sequence[str], before: set[str], after: set[str], controls: bool
) -> Fence:
    """Flood as the converter does, and put a wall wherever it would step into what lies `before` or `after`."""
    starts, ends = list(dict.fromkeys(starts)), list(dict.fromkeys(ends))
    region, pending = set(starts), deque(starts)
    while pending:
        name = pending.popleft()
        producers = working.list_producers(name, controls)
        consumers = working.list_consumers(name, controls)
        if name not in starts and not before.isdisjoint(producers):
            starts.append(name)
        if name not in ends and not after.isdisjoint(consumers):
            ends.append(name)
        neighbours = [] if name in ends else consumers
        if name not in starts:
            neighbours += producers
        for neighbour in neighbours:
            if neighbour not in region:
                region.add(neighbour)
                pending.append(neighbour)
    # The converter insists that a start leads to every end. An end that is also a start leads to itself.
    reachable = working.find_downstream(starts)
    return Fence(starts + [name for name in ends if name not in reachable], ends, region)
