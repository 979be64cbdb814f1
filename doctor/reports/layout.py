"""Place a sketch's nodes in rows, from the input downwards."""

from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx

from zoodoctor.engine.report import DrawnNode, Sketch

BOX_WIDTH, BOX_HEIGHT = 196, 50
_GAP_X, _GAP_Y, _MARGIN = 18, 34, 14
_COLUMNS = 4
_CHARACTERS = 27
_CAPTIONS = {
    "missing": "not in the graph",
    "successor": "takes its place",
    "failing": "the run stopped here",
    "failing successor": "takes its place; run stopped",
    "failing first": "first to differ",
    "matched": "matched",
}


@dataclass(frozen=True)
class Box:
    node: DrawnNode
    x: float
    y: float

    @property
    def scope(self) -> str:
        scope = self.node.name.rpartition("/")[0]
        return _shorten(f"{scope}/", _CHARACTERS + 4) if scope else ""

    @property
    def label(self) -> str:
        return _shorten(self.node.name.rpartition("/")[2], _CHARACTERS - 2)

    @property
    def caption(self) -> str:
        if self.node.part == "missing" and self.node.op:
            return "has another role"
        caption = _CAPTIONS.get(self.node.part, "")
        both = f"{self.node.op}, {caption}" if self.node.op and caption else self.node.op or caption
        return both if len(both) <= _CHARACTERS + 5 else _shorten(caption or both, _CHARACTERS + 5)


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    boxes: list[Box]
    lines: list[tuple[str, str]]
    """An SVG path, and its kind: `direct`, `far` or `succession`."""


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else "…" + text[1 - most :]


def lay_out(sketch: Sketch) -> Drawing:
    graph = _break_cycles(sketch)
    rows = _assign_rows(graph, sketch)
    width = 2 * _MARGIN + max(map(len, rows)) * (BOX_WIDTH + _GAP_X) - _GAP_X
    nodes = {node.name: node for node in sketch.nodes}
    boxes: dict[str, Box] = {}
    for depth, row in enumerate(rows):
        left = (width - len(row) * (BOX_WIDTH + _GAP_X) + _GAP_X) / 2
        for column, name in enumerate(row):
            boxes[name] = Box(
                nodes[name], left + column * (BOX_WIDTH + _GAP_X), _MARGIN + depth * (BOX_HEIGHT + _GAP_Y)
            )
    placed = list(boxes.values())
    lines = [
        (_draw_curve(boxes[a], boxes[b], placed), "direct" if graph[a][b]["direct"] else "far") for a, b in graph.edges
    ]
    lines += [(_draw_sideways(boxes[a], boxes[b]), "succession") for a, b in sketch.successions]
    return Drawing(width, 2 * _MARGIN + len(rows) * (BOX_HEIGHT + _GAP_Y) - _GAP_Y, placed, lines)


def _break_cycles(sketch: Sketch) -> "nx.DiGraph[str]":
    """Drop the back edges of loops, and the long paths that shorter ones imply."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(node.name for node in sketch.nodes)
    for source, target, direct in sorted(sketch.edges, key=lambda edge: not edge[2]):
        if not nx.has_path(graph, target, source):
            graph.add_edge(source, target, direct=direct)
    needed = nx.transitive_reduction(graph)
    graph.remove_edges_from([(a, b) for a, b in graph.edges if not graph[a][b]["direct"] and not needed.has_edge(a, b)])
    return graph


def _assign_rows(graph: "nx.DiGraph[str]", sketch: Sketch) -> list[list[str]]:
    """Each node sits just above its first reader. A name that is gone sits beside its successor."""
    beside = {missing: successor for missing, successor in sketch.successions if not graph.degree(missing)}
    placed = graph.subgraph(name for name in graph if name not in beside)
    rows: list[list[str]] = []
    positions: dict[str, float] = {}
    for generation in reversed(list(nx.topological_generations(placed.reverse()))):
        above = {name: [positions[source] for source in placed.predecessors(name)] for name in generation}
        ordered = sorted(
            generation, key=lambda name: (sum(above[name]) / len(above[name]) if above[name] else 0.5, name)
        )
        row: list[str] = []
        for name in ordered:
            group = [name, *(missing for missing, successor in beside.items() if successor == name)]
            if row and len(row) + len(group) > _COLUMNS:
                rows.append(row)
                row = []
            row += group
        rows.append(row)
        positions.update({name: (index + 0.5) / len(ordered) for index, name in enumerate(ordered)})
    drawn = {name for row in rows for name in row}
    return rows + [[name] for name in graph if name not in drawn]


def _draw_curve(source: Box, target: Box, others: Sequence[Box] = ()) -> str:
    """Route an edge through the gaps between boxes. Otherwise it would seem to end at a box that hides it."""
    x, y, end = source.x + BOX_WIDTH / 2, source.y + BOX_HEIGHT, target.x + BOX_WIDTH / 2
    path = f"M{x:.0f},{y:.0f}"
    for top in sorted({box.y for box in others if source.y < box.y < target.y}):
        hiding = next((box for box in others if box.y == top and -4 < end - box.x < BOX_WIDTH + 4), None)
        if hiding is None:
            gap = end
        elif x > hiding.x + BOX_WIDTH / 2:
            gap = hiding.x + BOX_WIDTH + _GAP_X / 2
        else:
            gap = hiding.x - _GAP_X / 2
        path += f" {_draw_bend(x, y, gap, top)} v{BOX_HEIGHT}"
        x, y = gap, top + BOX_HEIGHT
    return f"{path} {_draw_bend(x, y, end, target.y)}"


def _draw_bend(x1: float, y1: float, x2: float, y2: float) -> str:
    return f"C{x1:.0f},{y1 + _GAP_Y * 0.7:.0f} {x2:.0f},{y2 - _GAP_Y * 0.7:.0f} {x2:.0f},{y2:.0f}"


def _draw_sideways(source: Box, target: Box) -> str:
    if source.y != target.y:
        return _draw_curve(source, target) if source.y < target.y else _draw_curve(target, source)
    x1, x2 = (source.x, target.x + BOX_WIDTH) if source.x > target.x else (source.x + BOX_WIDTH, target.x)
    return f"M{x1:.0f},{source.y + BOX_HEIGHT / 2:.0f} H{x2:.0f}"
