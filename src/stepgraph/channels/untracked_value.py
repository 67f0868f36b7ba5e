"""A key that is never stored."""

from typing import Any

from stepgraph.channels.base import Cell, Value


class UntrackedValue(Cell[Value]):
    """Holds the last value written for the length of one call. A resumed run starts without it."""

    def __init__(self, typ: Any, guard: bool = True) -> None:
        super().__init__(typ)
        self.guard = guard
