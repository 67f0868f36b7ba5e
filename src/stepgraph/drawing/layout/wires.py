"""Routing the segments between two layers along horizontal tracks.

Segments that fan out from one port, or into one, form a net and share a track. Ports are in even
columns, which leaves the odd ones free for the detour of a net that must swap sides.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

from stepgraph.drawing.layout.layers import Segment

Turn = tuple[int, int]
"""A track, and the column in which the line leaves it."""


@dataclass(eq=False, slots=True)
class _Net:
    uppers: set[int] = field(default_factory=set)
    lowers: set[int] = field(default_factory=set)
    track: int = -1
    detour: _Net | None = None
    """A net on an earlier track that takes its line out of the way first."""


def columns_of(segment: Segment) -> tuple[int, int]:
    return segment.upper.x + segment.upper_port, segment.lower.x + segment.lower_port


def routed(segments: list[Segment]) -> tuple[dict[Segment, list[Turn]], int]:
    """The turns of each segment, and the number of tracks."""
    ends = {segment: columns_of(segment) for segment in segments}
    if all(upper == lower for upper, lower in ends.values()):
        return {segment: [] for segment in segments}, 0
    fan_out = Counter(upper for upper, _ in ends.values())
    nets: dict[tuple[bool, int], _Net] = {}
    net_of = {}
    for segment, (upper, lower) in ends.items():
        key = (True, upper) if fan_out[upper] > 1 else (False, lower)
        net = net_of[segment] = nets.setdefault(key, _Net())
        net.uppers.add(upper)
        net.lowers.add(lower)
    count = _pack([net for net in nets.values() if len(net.uppers | net.lowers) > 1])
    turns: dict[Segment, list[Turn]] = {}
    for segment, (upper, lower) in ends.items():
        net = net_of[segment]
        if net.detour:
            turns[segment] = [(net.detour.track, min(net.uppers)), (net.track, lower)]
        else:
            turns[segment] = [] if upper == lower else [(net.track, lower)]
    return turns, count


def _pack(nets: list[_Net]) -> int:
    """Give each net a track, below every net that comes down in a column where it goes on down."""
    nets.sort(key=_reach)
    comes_down = {column: net for net in nets for column in net.uppers}
    tracks: list[list[tuple[int, int]]] = []

    def waits_for(net: _Net) -> list[_Net]:
        found = (comes_down.get(column) for column in net.lowers)
        return [other for other in found if other and other is not net]

    def place(net: _Net, earlier: list[_Net]) -> None:
        net.track = _free_track(tracks, net, max((o.track + 1 for o in earlier), default=0))

    for first in nets:
        path = [first] if first.track < 0 else []
        while path:
            net = path[-1]
            earlier = waits_for(net)
            other = next((other for other in earlier if other.track < 0), None)
            if other is None:
                place(path.pop(), earlier + ([net.detour] if net.detour else []))
            elif other in path:  # they wait for each other, so one steps aside
                aside = {min(other.uppers) + 1}
                other.detour, other.uppers = _Net(other.uppers, aside), aside
                comes_down |= dict.fromkeys(other.detour.uppers, other.detour)
                place(other.detour, [])
            else:
                path.append(other)
    return len(tracks)


def _reach(net: _Net) -> tuple[bool, bool, int]:
    """An order in which nets that head the same way do not cross each other."""
    rightward = sum(net.lowers) * len(net.uppers) > sum(net.uppers) * len(net.lowers)
    both_ways = min(net.lowers) < min(net.uppers) <= max(net.uppers) < max(net.lowers)
    return both_ways, rightward, -max(net.uppers) if rightward else min(net.uppers)


def _free_track(tracks: list[list[tuple[int, int]]], net: _Net, lowest: int) -> int:
    span = min(net.uppers | net.lowers), max(net.uppers | net.lowers)
    for index in range(lowest, len(tracks) + 1):
        if index == len(tracks):
            tracks.append([])
        taken = tracks[index]
        at = bisect_left(taken, span)
        clear_left = at == 0 or taken[at - 1][1] < span[0]
        if clear_left and (at == len(taken) or span[1] < taken[at][0]):
            taken.insert(at, span)
            break
    return index
