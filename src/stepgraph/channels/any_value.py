"""A key that parallel nodes write with equal values."""

from collections.abc import Sequence
from typing import Any

from stepgraph.channels.base import MISSING, Cell, Value


class AnyValue(Cell[Value]):
    """Holds one of the previous step's writes, and is empty if there were none."""

    def update(self, values: Sequence[Any]) -> bool:
        return super().update(values) if values else self._hold(MISSING)
