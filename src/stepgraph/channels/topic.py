"""A key that collects its writes in a list."""

from collections.abc import Sequence
from typing import Any, Self

from stepgraph.channels.base import MISSING, Cell, Value


class Topic(Cell[Sequence[Value]]):
    """Holds the previous step's writes, or with `accumulate` all of them. Lists are flattened."""

    def __init__(self, typ: Any, accumulate: bool = False) -> None:
        super().__init__(typ)
        self.accumulate = accumulate

    def from_checkpoint(self, checkpoint: Any) -> Self:
        return super().from_checkpoint(checkpoint or MISSING)

    def update(self, values: Sequence[Any]) -> bool:
        new = [item for v in values for item in (v if isinstance(v, list) else [v])]
        if not self.accumulate:
            return self._hold(new or MISSING)
        return bool(new) and self._hold([*self.value, *new] if self.is_available() else new)
