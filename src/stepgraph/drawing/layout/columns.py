"""Ordering each layer so that few lines cross, and choosing columns so that many are straight."""

from __future__ import annotations

from bisect import bisect_right, insort
from itertools import accumulate, pairwise
from statistics import fmean

from stepgraph.drawing.layout.layers import Cell, Segment, Style

_ROUNDS = 4


def arrange(layers: list[list[Cell]]) -> None:
    """Set every cell's `x` and every segment's ports. All of them are even."""
    _order(layers)
    for layer in layers:
        for cell in layer:
            if cell.is_box:
                _spread_ports(cell)
    gaps = [list(accumulate((_gap(*pair) for pair in pairwise(row)), initial=0)) for row in layers]
    rows = list(zip(layers, gaps, strict=True))
    for layer, offsets in rows:
        for cell, offset in zip(layer, offsets, strict=True):
            cell.x = offset - offsets[-1] // 4 * 2
    for downward in (True, False, True, False, True):
        for layer, offsets in rows if downward else rows[::-1]:
            _align(layer, offsets, downward)
    left = min(cell.x - cell.half for layer in layers for cell in layer) // 2 * 2
    for layer in layers:
        for cell in layer:
            cell.x -= left


def _order(layers: list[list[Cell]]) -> None:
    """Sort by the mean position of neighbours, and keep the best round. `x` holds the position."""
    for layer in layers:
        _number(layer)
    best, fewest = layers, None
    for round in range(2 * _ROUNDS):
        downward = round % 2 == 0
        for layer in layers if downward else layers[::-1]:
            if len(layer) > 1:
                layer.sort(key=_mean_above if downward else _mean_below)
                _number(layer)
        crossings = sum(map(_crossings, layers))
        if fewest is None or crossings < fewest:
            best, fewest = [list(layer) for layer in layers], crossings
        if not crossings:
            break
    layers[:] = best
    for layer in layers:
        _number(layer)


def _number(layer: list[Cell]) -> None:
    for index, cell in enumerate(layer):
        cell.x = index


def _mean_above(cell: Cell) -> float:
    return fmean([segment.upper.x for segment in cell.above]) if cell.above else cell.x


def _mean_below(cell: Cell) -> float:
    return fmean([segment.lower.x for segment in cell.below]) if cell.below else cell.x


def _crossings(layer: list[Cell]) -> int:
    count, seen = 0, list[int]()
    for cell in layer:
        for position in sorted([segment.lower.x for segment in cell.below]):
            count += len(seen) - bisect_right(seen, position)
            insort(seen, position)
    return count


def _spread_ports(box: Cell) -> None:
    for segment, port in _ports(box, {s: s.upper.x for s in box.above}):
        segment.lower_port = port
    for segment, port in _ports(box, {s: s.lower.x for s in box.below}):
        segment.upper_port = port


def _ports(box: Cell, far_ends: dict[Segment, int]) -> list[tuple[Segment, int]]:
    """One port for each style, in the order of the far ends, with a downward one in the centre."""
    ends: dict[Style, list[int]] = {}
    for segment, position in far_ends.items():
        ends.setdefault(segment.style, []).append(position)
    if len(ends) < 2:
        return []
    styles = sorted(ends, key=lambda style: (fmean(ends[style]), style))
    centre = styles.index(min(styles)) if len(styles) == 2 else 1
    reach = max(centre, len(styles) - 1 - centre)
    box.half = max(box.half, 2 * reach + 1)
    return [(segment, 2 * (styles.index(segment.style) - centre)) for segment in far_ends]


def _gap(left: Cell, right: Cell) -> int:
    space = 3 if left.half or right.half else 2
    return (left.half + left.margin + space + right.half + 1) // 2 * 2


def _align(layer: list[Cell], offsets: list[int], downward: bool) -> None:
    """Move each cell toward its neighbours. Cells that would overlap move as one block."""
    blocks: list[tuple[int, int]] = []  # the sum of the wanted shifts, and their count
    for cell, offset in zip(layer, offsets, strict=True):
        total, count = _wanted(cell, downward) - offset, 1
        while blocks and blocks[-1][0] * count > total * blocks[-1][1]:
            earlier, more = blocks.pop()
            total, count = total + earlier, count + more
        blocks.append((total, count))
    shifts = (total // count // 2 * 2 for total, count in blocks for _ in range(count))
    for cell, offset, shift in zip(layer, offsets, shifts, strict=True):
        cell.x = offset + shift


def _wanted(cell: Cell, downward: bool) -> int:
    """The median of the columns at which one of the cell's lines would be straight."""
    if cell.above and (downward or not cell.below):
        pulls = [(s.upper.x + s.upper_port - s.lower_port, s.upper, s) for s in cell.above]
    else:
        pulls = [(s.lower.x + s.lower_port - s.upper_port, s.lower, s) for s in cell.below]
    if len(pulls) > 1:
        # A line keeps to its course, and a box keeps to the main flow.
        pulls = [p for p in pulls if not p[2].style.upward] or pulls
        pulls = [p for p in pulls if bool(p[1].half) == bool(cell.half)] or pulls
    columns = sorted(column for column, _, _ in pulls) or [cell.x]
    return (columns[len(columns) // 2] + columns[~(len(columns) // 2)]) // 4 * 2
