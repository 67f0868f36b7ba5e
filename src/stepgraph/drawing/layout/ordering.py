"""Ordering each layer so that few lines cross."""

from __future__ import annotations

from bisect import bisect_right, insort
from collections.abc import Iterator

from stepgraph.drawing.layout.layers import Cell

_SWEEPS = 6
_SIDE = 0.25
"""How far to one side of a box, in places, lines that lead upward are taken to meet it."""

Layers = list[list[Cell]]


def ordered(layers: Layers) -> Layers:
    """The best order found. Each cell's `x` is left as its position in its layer."""
    best, fewest = layers, None
    for crossings, tried in _orders(layers):
        if fewest is None or crossings < fewest:
            best, fewest = [list(layer) for layer in tried], crossings
        if not crossings:
            break
    for layer in best:
        _number(layer)
    return best


def _orders(given: Layers) -> Iterator[tuple[int, Layers]]:
    """Sweep down and up, sorting by the mean position of neighbours, with loops on either side."""
    loops = any(s.style.upward for layer in given for cell in layer for s in cell.below)
    for side in (_SIDE, -_SIDE) if loops else (0.0,):
        layers = [list(layer) for layer in given]
        for layer in layers:
            _number(layer)
        for sweep in range(_SWEEPS):
            downward = sweep % 2 == 0
            for layer in layers if downward else layers[::-1]:
                if len(layer) > 1:
                    layer.sort(key=lambda cell: _pull(cell, downward, side))
                    _number(layer)
            yield sum(_crossings(layer, side) for layer in layers), layers


def _number(layer: list[Cell]) -> None:
    for index, cell in enumerate(layer):
        cell.x = index


def _pull(cell: Cell, downward: bool, side: float) -> float:
    segments, total = cell.above if downward else cell.below, 0.0
    for segment in segments:
        total += (segment.upper if downward else segment.lower).x + side * segment.style.upward
    return total / len(segments) if segments else cell.x


def _crossings(layer: list[Cell], side: float) -> int:
    ends = [
        (cell.x + side * s.style.upward, s.lower.x + side * s.style.upward)
        for cell in layer
        for s in cell.below
    ]
    count, seen = 0, list[float]()
    for _, position in sorted(ends):
        count += len(seen) - bisect_right(seen, position)
        insort(seen, position)
    return count
