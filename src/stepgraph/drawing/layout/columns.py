"""Choosing columns, so that boxes sit amid their neighbours and many lines are straight."""

from __future__ import annotations

from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from statistics import fmean

from stepgraph.drawing.layout.layers import Cell, Segment, Style

_FEW = 16


def arrange(layers: list[list[Cell]]) -> None:
    """Set every cell's `x` and every segment's ports. All of them are even."""
    cells = [cell for layer in layers for cell in layer]
    for cell in cells:
        if cell.is_box:
            _spread_ports(cell)
    gaps = [list(accumulate((_gap(*pair) for pair in pairwise(row)), initial=0)) for row in layers]
    rows = list(zip(layers, gaps, strict=True))
    for layer, offsets in rows:
        for cell, offset in zip(layer, offsets, strict=True):
            cell.x = offset - offsets[-1] // 4 * 2
    for downward in (True, False, True):
        for layer, offsets in rows if downward else rows[::-1]:
            _align(layer, offsets, downward)
    _straighten(layers)
    left = min(cell.x - cell.half for cell in cells) // 2 * 2
    for cell in cells:
        cell.x -= left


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
    return _median([column for column, _, _ in pulls] or [cell.x])


def _median(columns: list[int]) -> int:
    if len(columns) == 1:
        return columns[0]
    columns.sort()
    return (columns[len(columns) // 2] + columns[~(len(columns) // 2)]) // 4 * 2


class _Stack:
    """Cells in successive layers that a straight line runs through. They move as one."""

    def __init__(self) -> None:
        self.x = 0
        self.offsets: dict[Cell, int] = {}
        self.lefts: list[tuple[_Stack, int]] = []
        """The stacks beside it, each with the least distance to keep."""
        self.rights: list[tuple[_Stack, int]] = []

    def move_to(self, x: int) -> None:
        self.x = x
        for cell, offset in self.offsets.items():
            cell.x = x + offset

    def settle(self) -> None:
        """Move as near as there is room to where the lines that lead to it would be straight."""
        top, bottom = next(iter(self.offsets)), next(reversed(self.offsets))
        end, downward = (top, True) if top.above else (bottom, False)
        x = _wanted(end, downward) - self.offsets[end]
        x = max([x, *(other.x + gap for other, gap in self.lefts)])
        self.move_to(min([x, *(other.x - gap for other, gap in self.rights)]))


def _straighten(layers: list[list[Cell]]) -> None:
    stack_of = _stacks(layers)
    for left, right in (pair for layer in layers for pair in pairwise(layer)):
        first, second = stack_of[left], stack_of[right]
        gap = _gap(left, right) + first.offsets[left] - second.offsets[right]
        first.rights.append((second, gap))
        second.lefts.append((first, gap))
    stacks = list(dict.fromkeys(stack_of.values()))
    across = list(TopologicalSorter({s: [o for o, _ in s.lefts] for s in stacks}).static_order())
    wanted = {s: _median([c.x - offset for c, offset in s.offsets.items()]) for s in stacks}
    # Make room by pushing right, and by pushing left. Halfway between is also free of overlaps.
    right_x, left_x = dict(wanted), dict(wanted)
    for stack in across:
        right_x[stack] = max([wanted[stack], *(right_x[o] + gap for o, gap in stack.lefts)])
    for stack in reversed(across):
        left_x[stack] = min([wanted[stack], *(left_x[o] - gap for o, gap in stack.rights)])
    for stack in stacks:
        stack.move_to((right_x[stack] + left_x[stack]) // 4 * 2)
    for stack in stacks * 2:
        stack.settle()


def _stacks(layers: list[list[Cell]]) -> dict[Cell, _Stack]:
    """Stack each cell under the one that leads only to it, unless two stacks would cross."""
    stack_of: dict[Cell, _Stack] = {}
    for layer in layers:
        rightmost = None
        for cell in layer:
            link = _sole_link(cell)
            if link and (rightmost is None or link.upper.x > rightmost):
                stack, rightmost = stack_of[link.upper], link.upper.x
                offset = stack.offsets[link.upper] + link.upper_port - link.lower_port
            else:
                stack, offset = _Stack(), 0
            stack.offsets[cell], stack_of[cell] = offset, stack
    return stack_of


def _sole_link(cell: Cell) -> Segment | None:
    above = _main(cell.above)
    if not cell.is_box and len(above) > 1:  # lines that merge carry on along the longest
        above = [segment for segment in above if not segment.upper.half][:1]
    if len(above) != 1:
        return None
    upper = above[0].upper
    if above[0].style.upward and (cell.is_box or upper.is_box):
        return None
    return above[0] if _main(upper.below) == above or not (upper.half or cell.half) else None


def _main(segments: list[Segment]) -> list[Segment]:
    if len(segments) > _FEW:
        return segments
    return [segment for segment in segments if not segment.style.upward] or segments
