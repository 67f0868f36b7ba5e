"""The channel that a key has by default."""

from stepgraph.channels.base import Cell, Value


class LastValue(Cell[Value]):
    """Holds the last value written, and takes one write a step."""

    guard = True
