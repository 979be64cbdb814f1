"""A graph as Model Optimizer edits it, one replacement after another."""

from collections import deque
from collections.abc import Iterable, Sequence
from copy import copy

from zoodoctor.readers.graph import reach
from zoodoctor.readers.served import Served

RESULT = "Result"


class WorkingGraph:
    def __init__(self, served: Served) -> None:
        graph = served.graph
        self.ops = {node.name: node.op for node in graph}
        self.inputs = {node.name: node.inputs for node in graph}
        """A producer that is no longer in `ops` was deleted, and the input is lost."""
        self.readers: dict[str, Sequence[str]] = dict(graph.consumers)
        self.controls = {node.name: node.controls for node in graph if node.controls}
        self.waiters: dict[str, list[str]] = {}
        for name, controls in self.controls.items():
            for control in controls:
                self.waiters.setdefault(control, []).append(name)
        self.results: tuple[str, ...] = ()
        self.mark_outputs(served.output_nodes)

    def fork(self) -> "WorkingGraph":
        twin = copy(self)
        twin.ops = dict(self.ops)
        twin.inputs = dict(self.inputs)
        twin.readers = dict(self.readers)
        return twin

    def __contains__(self, name: object) -> bool:
        return name in self.ops

    def list_producers(self, name: str, controls: bool = False) -> list[str]:
        sources = self.inputs[name] + self.controls.get(name, ()) if controls else self.inputs[name]
        return [source for source in sources if source in self.ops]

    def list_consumers(self, name: str, controls: bool = False) -> list[str]:
        readers = [r for r in self.readers.get(name, ()) if r in self.ops and name in self.inputs[r]]
        if controls:
            readers += [waiter for waiter in self.waiters.get(name, ()) if waiter in self.ops]
        return readers

    def get_first_input(self, name: str) -> str | None:
        return next((source for source in self.inputs[name][:1] if source in self.ops), None)

    def add(self, name: str, op: str, inputs: Iterable[str]) -> str:
        self.ops[name] = op
        self.connect(name, inputs)
        return name

    def connect(self, name: str, inputs: Iterable[str]) -> None:
        self.inputs[name] = tuple(inputs)
        for source in self.inputs[name]:
            self.readers[source] = [*self.readers.get(source, ()), name]

    def move_consumers(self, old: str, new: str) -> None:
        for reader in self.list_consumers(old):
            self.connect(reader, [new if source == old else source for source in self.inputs[reader]])

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            self.ops.pop(name, None)

    def mark_output(self, name: str) -> None:
        self.results += (self.add(f"{name} (output)", RESULT, [name]),)

    def mark_outputs(self, names: Iterable[str]) -> None:
        self.remove(self.results)
        self.results = ()
        for name in names:
            self.mark_output(name)

    def flood(self, starts: Sequence[str], ends: Sequence[str], controls: bool) -> dict[str, str | None]:
        """Spread both ways along the edges, never forwards from an end or backwards from a start.

        Each node that is reached maps to the node it was reached from.
        """
        came_from: dict[str, str | None] = dict.fromkeys(starts)
        pending = deque(came_from)
        no_way_back, no_way_on = set(starts), set(ends)
        while pending:
            name = pending.popleft()
            neighbours = [] if name in no_way_on else self.list_consumers(name, controls)
            if name not in no_way_back:
                neighbours += self.list_producers(name, controls)
            for neighbour in neighbours:
                if neighbour not in came_from:
                    came_from[neighbour] = name
                    pending.append(neighbour)
        return came_from

    def find_downstream(self, starts: Iterable[str]) -> set[str]:
        pending = list(starts)
        seen = set(pending)
        while pending:
            fresh = set(self.list_consumers(pending.pop(), controls=True)) - seen
            seen |= fresh
            pending += fresh
        return seen

    def find_live_nodes(self) -> set[str]:
        """Return the nodes that the outputs still need. An output whose producer is gone is dropped."""
        results = [name for name in self.results if name in self.ops and self.list_producers(name)]
        deleted = self.inputs.keys() - self.ops.keys()
        return reach(self.inputs, results, stop_at=deleted) & self.ops.keys()
