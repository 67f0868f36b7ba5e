"""A graph as an SVG image. It has no ids or style sheet, so it can sit inside any page."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import escape
from typing import Any

from rich.cells import cell_len

from stepgraph.drawing.graph import Graph
from stepgraph.drawing.layout.picture import Box, Label, Line, Point, picture_of

_COLUMN, _ROW = 8, 16
"""The size of a grid cell, in pixels."""
_MARGIN = 12
_CORNER = 6
FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', 'Liberation Mono', monospace"
_INK, _FAINT, _WIRE, _BORDER = "#1f2333", "#5d6275", "#646a80", "#8b7fe0"
_FILLS = {
    "node": "#f2f0ff",
    "first": "#ffffff",
    "last": "#d3ccff",
    "unknown": "#fff4d6",
    "subgraph": "#fafaff",
}
_COLOR_NAMES = {"node": "default", "first": "first", "last": "last"}


def draw(graph: Graph, colors: Any, background: str) -> str:
    picture = picture_of(graph)
    fills = _FILLS | dict(_chosen_fills(colors))
    width, height = picture.width * _COLUMN + 2 * _MARGIN, picture.height * _ROW + 2 * _MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONT}" font-size="13" '
        f'text-anchor="middle" role="img" style="max-width:100%;height:auto">',
        f'<rect width="{width}" height="{height}" rx="6" fill="{escape(background)}"/>',
    ]
    for part, dx, dy in picture.with_insides():
        x, y = _MARGIN + dx * _COLUMN + _COLUMN // 2, _MARGIN + dy * _ROW + _ROW // 2
        parts.append(f'<g transform="translate({x} {y})">')
        parts += _lines(part.lines)
        parts += (element for box in part.boxes for element in _box(box, fills[box.kind]))
        parts += map(_label, part.labels)
        parts.append("</g>")
    return "\n".join([*parts, "</svg>\n"])


def _chosen_fills(colors: Any) -> Iterator[tuple[str, str]]:
    for kind, name in _COLOR_NAMES.items():
        if found := re.search(r"fill:\s*([#\w]+)", getattr(colors, name, "")):
            yield kind, found[1]


def _lines(lines: list[Line]) -> Iterator[str]:
    yield f'<g fill="none" stroke="{_WIRE}" stroke-width="1.3">'
    for line in lines:
        yield from _path(line)
    yield "</g>"
    tips = {
        (line.points[-1], line.points[-2][1] < line.points[-1][1]) for line in lines if line.arrow
    }
    heads = "".join(
        f"M{x * _COLUMN} {y * _ROW}l-4 {-8 if downward else 8}h8z"
        for (x, y), downward in sorted(tips)
    )
    yield f'<path d="{heads}" fill="{_WIRE}"/>'


def _path(line: Line) -> Iterator[str]:
    points = [(x * _COLUMN, y * _ROW) for x, y in line.points]
    if not line.dashed:
        steps = [f"M{_at(points[0])}"]
        for before, corner, after in zip(points, points[1:], points[2:], strict=False):
            near, far = _toward(corner, before), _toward(corner, after)
            steps.append(f"L{_at(near)}Q{_at(corner)} {_at(far)}")
        yield f'<path d="{"".join(steps)}L{_at(points[-1])}"/>'
        return
    # Every stretch is a whole number of periods, so the dashes of lines that overlap coincide.
    steps = [f"M{_at(points[0])}", *(f"L{_at(point)}" for point in points[1:])]
    yield f'<path d="{"".join(steps)}" stroke-dasharray="4 4" stroke-dashoffset="2"/>'


def _at(point: Point) -> str:
    return f"{point[0]} {point[1]}"


def _toward(corner: Point, other: Point) -> Point:
    dx, dy = (max(-_CORNER, min(_CORNER, (b - a) // 2)) for a, b in zip(corner, other, strict=True))
    return corner[0] + dx, corner[1] + dy


def _box(box: Box, fill: str) -> Iterator[str]:
    x, y = box.x * _COLUMN, box.y * _ROW
    width, height = (box.width - 1) * _COLUMN, (box.height - 1) * _ROW
    radius = 6 if box.kind in ("node", "subgraph") else _ROW
    border = "#c9c4ee" if box.inner else "#d9a520" if box.kind == "unknown" else _BORDER
    yield (
        f'<rect x="{x}" y="{y}" width="{width}" height="{height}" rx="{radius}" fill="{fill}" '
        f'stroke="{border}"/>'
    )
    name, *notes = box.lines
    if box.inner:
        yield _text(x + 10, y + 13, name, f'fill="{_FAINT}" font-size="11" text-anchor="start"')
        return
    yield _text(x + width // 2, y + _ROW, name, f'fill="{_INK}"')
    for row, note in enumerate(notes, 2):
        yield _text(x + width // 2, y + row * _ROW, note, f'fill="{_FAINT}" font-size="11"')


def _label(label: Label) -> str:
    width = cell_len(label.text) * _COLUMN
    x, y = label.x * _COLUMN - _COLUMN // 2, label.y * _ROW
    plate = f'<rect x="{x - 2}" y="{y - 8}" width="{width + 4}" height="16" rx="4" fill="#eef0f5"/>'
    return plate + _text(x + width // 2, y, label.text, f'fill="{_INK}" font-size="12"')


def _text(x: int, y: int, text: str, attributes: str) -> str:
    return f'<text x="{x}" y="{y + 4}" {attributes}>{escape(text)}</text>'
