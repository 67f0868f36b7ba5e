"""The channel that a key has by default."""

from stepgraph.channels._after_finish import AfterFinish
from stepgraph.channels.base import Cell, Value


class LastValue(Cell[Value]):
    """Holds the last value written, and takes one write a step."""

    guard = True


class LastValueAfterFinish(AfterFinish, Cell[Value]):
    """Holds the last value written, and shows it only once the run has finished."""
