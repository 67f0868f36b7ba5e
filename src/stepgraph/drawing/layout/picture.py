"""A laid-out graph: boxes, lines and labels at grid positions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rich.cells import cell_len, set_cell_size

from stepgraph._text import printable
from stepgraph.constants import END, START
from stepgraph.drawing.graph import UNKNOWN, Edge, Graph, Node
from stepgraph.drawing.layout.columns import arrange
from stepgraph.drawing.layout.layers import Cell, Link, Segment, layered
from stepgraph.drawing.layout.ordering import ordered
from stepgraph.drawing.layout.wires import Turn, columns_of, routed
from stepgraph.drawing.nesting import Cluster, clusters_of

Point = tuple[int, int]
Kind = Literal["node", "first", "last", "unknown", "subgraph"]

_KINDS: dict[str, Kind] = {START: "first", END: "last", UNKNOWN: "unknown"}
_LONGEST_TEXT = 60


class Box(NamedTuple):
    """`x`, `y` is its top left corner. Its border lies within `width` and `height`."""

    x: int
    y: int
    width: int
    height: int
    kind: Kind
    lines: list[str]
    inner: Picture | None


class Line(NamedTuple):
    points: list[Point]
    """From source to target. At a box, it ends on the border."""
    dashed: bool
    arrow: bool


class Label(NamedTuple):
    x: int
    y: int
    text: str


@dataclass
class Picture:
    width: int = 0
    height: int = 0
    boxes: list[Box] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def with_insides(self, x: int = 0, y: int = 0) -> Iterator[tuple[Picture, int, int]]:
        """This picture and those of its subgraphs, outermost first, each with its offset."""
        yield self, x, y
        for box in self.boxes:
            if box.inner:
                indent = (box.width - box.inner.width) // 2
                yield from box.inner.with_insides(x + box.x + indent, y + box.y + 2)


class _Content(NamedTuple):
    kind: Kind
    lines: list[str]
    inner: Picture | None = None

    def cell(self) -> Cell:
        width = max(*map(cell_len, self.lines), self.inner.width if self.inner else 0)
        height = self.inner.height + 1 if self.inner else len(self.lines)
        return Cell(width // 2 + (3 if self.inner else 2), height + 2, is_box=True)


def picture_of(graph: Graph) -> Picture:
    return _picture(clusters_of(graph)) if graph.nodes else Picture()


def _picture(cluster: Cluster) -> Picture:
    contents, edges = _members(cluster)
    cells = {id: content.cell() for id, content in contents.items()}
    links, loops = [], {}
    for source, target, data, dashed in edges:
        text = "" if data is None else _shown(data)
        if source == target:
            loops[cells[source]] = (text, dashed)
            cells[source].margin = 2 + (cell_len(text) + 1 if text else 0)
            cells[source].half = max(cells[source].half, 6)
        else:
            label = Cell(cell_len(text) // 2, 1, label=text) if text else None
            links.append(Link(cells[source], cells[target], dashed, label))
    last = [cells[id] for id, content in contents.items() if content.kind == "last"]
    layers = ordered(layered(list(cells.values()), links, last))
    arrange(layers)
    picture = _wired(layers, top=1 if any(cell in loops for cell in layers[0]) else 0)
    for id, cell in cells.items():
        left, width = cell.x - cell.half, 2 * cell.half + 1
        picture.boxes.append(Box(left, cell.y, width, cell.height, *contents[id]))
    for cell, (text, dashed) in loops.items():
        right, y = cell.x + cell.half, cell.y
        points = [(right, y + 1), (right + 2, y + 1), (right + 2, y - 1), (right - 1, y - 1)]
        picture.lines.append(Line([*points, (right - 1, y)], dashed, True))
        picture.labels += [Label(right + 4, y, text)] if text else []
    return picture


def _members(cluster: Cluster) -> tuple[dict[str, _Content], list[Edge]]:
    """What a cluster shows. A subgraph is one box, with a START and an END of its own inside."""
    prefix = f"{cluster.id}:" if cluster.id else ""
    own = {node.id: _content(node) for node in cluster.nodes}
    start, end = prefix + START, prefix + END
    edges = [Edge(start, id) for id in cluster.entries if id != start] + cluster.edges
    if end not in own:
        edges += [Edge(id, end) for id in cluster.leavings if not id.endswith(UNKNOWN)]
    contents = {start: _Content("first", [START])} if cluster.entries else {}
    contents |= own
    for name, inner in cluster.children.items():
        contents[inner.id] = _Content("subgraph", [_shown(name)], _picture(inner))
    if any(edge.target == end for edge in edges):
        contents.setdefault(end, _Content("last", [END]))

    def member(id: str) -> str:
        return id if id in contents else prefix + id.removeprefix(prefix).partition(":")[0]

    lifted = (Edge(member(source), member(target), *rest) for source, target, *rest in edges)
    return contents, list({edge[:2]: edge for edge in lifted}.values())


def _content(node: Node) -> _Content:
    metadata = node.metadata or {}
    notes = ["deferred"] if metadata.get("defer") else []
    if stops := metadata.get("__interrupt"):
        notes.append(f"pauses {_shown(stops).replace(',', ' and ')}")
    name = "?" if node.name == UNKNOWN else _shown(node.name)
    return _Content(_KINDS.get(node.name, "node"), [name, *notes])


def _shown(value: object) -> str:
    text = printable(str(value))
    return text if cell_len(text) <= _LONGEST_TEXT else set_cell_size(text, _LONGEST_TEXT) + "..."


def _wired(layers: list[list[Cell]], top: int) -> Picture:
    """Set each cell's `y`, leaving room between the layers for the lines, and draw those."""
    picture, y = Picture(), top
    gaps = []
    for layer, below in zip(layers, [*layers[1:], []], strict=True):
        for cell in layer:
            cell.y = y
            picture.width = max(picture.width, cell.x + cell.half + cell.margin + 1)
            if cell.label:
                picture.labels.append(Label(cell.x - cell_len(cell.label) // 2, y, cell.label))
        picture.height = y = y + max(cell.height for cell in layer)
        segments = [segment for cell in layer for segment in cell.below]
        turns, tracks = routed(segments)
        y += bool(tracks) and any(s.style.upward and s.upper.is_box for s in segments)
        gaps.append((turns, y))
        y += max(tracks, 1) + any(cell.is_box for cell in below)
    picture.lines = [_line(s, t, y) for turns, y in gaps for s, t in turns.items()]
    return picture


def _line(segment: Segment, turns: list[Turn], first_track: int) -> Line:
    upper, lower, style = segment.upper, segment.lower, segment.style
    x, last_x = columns_of(segment)
    points = [(x, upper.y + max(upper.height - 1, 0))]
    for track, next_x in turns:
        points += [(x, first_track + track), (next_x, first_track + track)]
        x = next_x
    points.append((last_x, lower.y))
    target = upper if style.upward else lower
    return Line(points[::-1] if style.upward else points, style.dashed, target.is_box)
