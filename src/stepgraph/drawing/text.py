"""A graph as boxes and arrows in a terminal."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from rich.cells import cell_len

from stepgraph._text import printable
from stepgraph.drawing.graph import UNKNOWN, Graph
from stepgraph.drawing.layout.picture import Box, Line, picture_of

_UP, _DOWN, _LEFT, _RIGHT, _SOLID, _TURN = 1, 2, 4, 8, 16, 32
_VERTICAL, _HORIZONTAL = _UP | _DOWN, _LEFT | _RIGHT


class Alphabet(NamedTuple):
    joints: str
    """Indexed by the directions in which lines leave a cell."""
    dashes: str
    arrows: str
    square: str
    round: str


UNICODE = Alphabet(" │││─╯╮┤─╰╭├─┴┬┼", "┆┄", "▲▼", "┌┐└┘─│", "╭╮╰╯─│")
ASCII = Alphabet(" |||-+++-+++-+++", ":.", "^v", "++++-|", "++++-|")

Rows = defaultdict[int, dict[int, str]]


def draw(graph: Graph, alphabet: Alphabet, width: int | None) -> str:
    picture = picture_of(graph)
    if width is not None and picture.width > width:
        return _listing(graph)
    rows: Rows = defaultdict(dict)
    for part, dx, dy in picture.with_insides():
        _draw_lines(rows, part.lines, dx, dy, alphabet)
        for box in part.boxes:
            _draw_box(rows, box, dx + box.x, dy + box.y, alphabet)
        for x, y, text in part.labels:
            _write(rows, dx + x, dy + y, text)
    return "\n".join(_row(rows[y]) for y in range(picture.height))


def _draw_lines(rows: Rows, lines: list[Line], dx: int, dy: int, alphabet: Alphabet) -> None:
    marks: defaultdict[tuple[int, int], int] = defaultdict(int)
    for fixed, vertical, dashed, first, last in _runs(lines):
        before, after = (_UP, _DOWN) if vertical else (_LEFT, _RIGHT)
        for at in range(first, last + 1):
            mark = (before if at > first else 0) | (after if at < last else 0)
            marks[(fixed, at) if vertical else (at, fixed)] |= mark | (0 if dashed else _SOLID)
    for line in lines:
        for point in line.points[1:-1]:
            marks[point] |= _TURN
    for (x, y), mark in marks.items():
        ways = mark & (_VERTICAL | _HORIZONTAL)
        if ways == _VERTICAL | _HORIZONTAL and not mark & _TURN:
            ways = _VERTICAL  # lines that only cross do not join
        straight = not (ways & _VERTICAL and ways & _HORIZONTAL)
        dash = alphabet.dashes[bool(ways & _HORIZONTAL)]
        rows[dy + y][dx + x] = dash if straight and not mark & _SOLID else alphabet.joints[ways]
    for line in lines:
        if line.arrow:
            (_, before_y), (x, y) = line.points[-2:]
            downward = before_y < y
            rows[dy + y + (-1 if downward else 1)][dx + x] = alphabet.arrows[downward]


def _runs(lines: list[Line]) -> list[tuple[int, bool, bool, int, int]]:
    """The straight stretches, with overlaps merged so that a wide fan is drawn once."""
    stretches = sorted(
        (x, True, line.dashed, min(y, y2), max(y, y2))
        if x == x2
        else (y, False, line.dashed, min(x, x2), max(x, x2))
        for line in lines
        for (x, y), (x2, y2) in pairwise(line.points)
    )
    runs = stretches[:1]
    for stretch in stretches[1:]:
        last = runs[-1]
        if stretch[:3] == last[:3] and stretch[3] <= last[4]:
            runs[-1] = (*last[:4], max(last[4], stretch[4]))
        else:
            runs.append(stretch)
    return runs


def _draw_box(rows: Rows, box: Box, x: int, y: int, alphabet: Alphabet) -> None:
    border = alphabet.square if box.kind in ("node", "subgraph") else alphabet.round
    inside, right, bottom = box.width - 2, x + box.width - 1, y + box.height - 1
    _write(rows, x, y, border[0] + border[4] * inside + border[1])
    _write(rows, x, bottom, border[2] + border[4] * inside + border[3])
    for row in range(y + 1, bottom):
        rows[row][x] = rows[row][right] = border[5]
    if box.inner:
        _write(rows, x + 2, y, f" {box.lines[0]} ")
        return
    for row, text in enumerate(box.lines, y + 1):
        _write(rows, x + (box.width - cell_len(text)) // 2, row, text)


def _write(rows: Rows, x: int, y: int, text: str) -> None:
    if cell_len(text) == len(text):
        rows[y].update(enumerate(text, x))
    else:  # wide or combining characters: the text goes whole into its first cell
        rows[y].update(dict.fromkeys(range(x, x + cell_len(text)), ""))
        rows[y][x] = text


def _row(cells: dict[int, str]) -> str:
    row = [" "] * (max(cells, default=-1) + 1)
    for x, text in cells.items():
        row[x] = text
    return "".join(row)


def _listing(graph: Graph) -> str:
    lines = {id: [printable(id)] for id, node in graph.nodes.items() if node.name != UNKNOWN}
    for source, target, data, conditional in graph.edges:
        label = "" if data is None else f"  ({data})"
        name = "?" if target.endswith(UNKNOWN) else target
        line = printable(f"  {'┄┄' if conditional else '──'}▶ {name}{label}")
        lines.setdefault(source, ["?"]).append(line)
    return "\n".join(line for group in lines.values() for line in group)
