"""Assigning nodes to layers, and cutting edges into segments between adjacent layers."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple


class Style(NamedTuple):
    """Lines of one style may share a port and run together. Others never do."""

    upward: bool
    dashed: bool


@dataclass(eq=False, slots=True)
class Cell:
    """A place in a layer: a node's box, an edge's label, or a point that edges pass through."""

    half: int = 0
    """The columns on each side of its centre."""
    height: int = 0
    is_box: bool = False
    label: str = ""
    margin: int = 0
    """Further columns to keep clear on its right."""
    layer: int = 0
    x: int = 0
    y: int = 0
    above: list[Segment] = field(default_factory=list)
    below: list[Segment] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Segment:
    upper: Cell
    lower: Cell
    style: Style
    upper_port: int = 0
    """Columns from the upper cell's centre."""
    lower_port: int = 0


class Link(NamedTuple):
    source: Cell
    target: Cell
    dashed: bool
    label: Cell | None


def layered(boxes: list[Cell], links: list[Link], last: list[Cell]) -> list[list[Cell]]:
    """The layers, top first. The boxes in `last` share the bottom one."""
    order = _walk(boxes, links)
    place = {box: index for index, box in enumerate(order)}
    spans = [
        _Span(source, target, Style(False, dashed), label)
        if place[source] < place[target]
        else _Span(target, source, Style(True, dashed), label)
        for source, target, dashed, label in links
    ]
    _rank(order, spans, last)
    return _cut(boxes, spans)


class _Span(NamedTuple):
    upper: Cell
    lower: Cell
    style: Style
    label: Cell | None


def _walk(boxes: list[Cell], links: list[Link]) -> list[Cell]:
    """The boxes in an order in which only edges that close a loop point backward."""
    targets: dict[Cell, list[Cell]] = {box: [] for box in boxes}
    for link in links:
        targets[link.source].append(link.target)
    finished, seen = [], set()
    for root in boxes:
        if root in seen:
            continue
        seen.add(root)
        path = [(root, iter(targets[root]))]
        while path:
            box = next((target for target in path[-1][1] if target not in seen), None)
            if box is None:
                finished.append(path.pop()[0])
            else:
                seen.add(box)
                path.append((box, iter(targets[box])))
    return finished[::-1]


def _rank(order: list[Cell], spans: list[_Span], last: list[Cell]) -> None:
    """Give boxes even layers. The odd ones are for labels."""
    lower: dict[Cell, list[Cell]] = {box: [] for box in order}
    for span in spans:
        lower[span.upper].append(span.lower)
    for box in order:
        for other in lower[box]:
            other.layer = max(other.layer, box.layer + 2)
    bottom = max((box.layer for box in last), default=0)
    for box in last:
        box.layer = box.layer if lower[box] else bottom


def _cut(boxes: list[Cell], spans: list[_Span]) -> list[list[Cell]]:
    """Long edges with an end in common share their points, so that a hub costs one line."""
    long = [span for span in spans if span.lower.layer - span.upper.layer > 2]
    leaving = Counter((span.upper, span.style) for span in long)
    arriving = Counter((span.lower, span.style) for span in long)
    hubs = []
    for upper, lower, style, label in spans:
        hubs.append(hub := upper if leaving[upper, style] > arriving[lower, style] else lower)
        if label:  # at the end that is not shared
            label.layer = lower.layer - 1 if hub is upper else upper.layer + 1
    cells = boxes + [span.label for span in spans if span.label]
    numbers = {layer: n for n, layer in enumerate(sorted({cell.layer for cell in cells}))}
    layers: list[list[Cell]] = [[] for _ in numbers]
    for cell in cells:
        cell.layer = numbers[cell.layer]
        layers[cell.layer].append(cell)
    points: dict[tuple[Cell, Style, int], Cell] = {}
    for (upper, lower, style, label), hub in zip(spans, hubs, strict=True):
        path = [lower if hub is upper else upper, *filter(None, [label])]
        for layer in range(path[-1].layer, hub.layer, -1 if hub is upper else 1)[1:]:
            shared = (hub, style, layer) in points
            path.append(points.setdefault((hub, style, layer), Cell(layer=layer)))
            if shared:
                break
            layers[layer].append(path[-1])
        else:
            path.append(hub)
        for above, below in pairwise(path[::-1] if hub is upper else path):
            above.below.append(segment := Segment(above, below, style))
            below.above.append(segment)
    return layers
