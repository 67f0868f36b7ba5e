"""Holding a channel's value back until the run has nothing left to do."""

from collections.abc import Sequence
from typing import Any, Self

from stepgraph.channels.base import MISSING, Cell
from stepgraph.errors import EmptyChannelError


class AfterFinish(Cell[Any]):
    """Put it before another channel among a class's bases."""

    finished = False

    def is_available(self) -> bool:
        return self.finished and super().is_available()

    def get(self) -> Any:
        if not self.finished:
            raise EmptyChannelError(f"Channel '{self.key}' waits for the run to finish.")
        return super().get()

    def update(self, values: Sequence[Any]) -> bool:
        changed = super().update(values)
        self.finished &= not changed
        return changed

    def finish(self) -> bool:
        if self.finished or not super().is_available():
            return False
        self.finished = True
        return True

    def checkpoint(self) -> Any:
        return MISSING if self.value is MISSING else (self.value, self.finished)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        value, finished = (MISSING, False) if checkpoint is MISSING else checkpoint
        restored = super().from_checkpoint(value)
        restored.finished = finished
        return restored
