"""A key that appears once every one of some names has been written to it."""

from collections.abc import Sequence, Set
from typing import Any

from stepgraph.channels._after_finish import AfterFinish
from stepgraph.channels.base import MISSING, Cell
from stepgraph.errors import EmptyChannelError, InvalidUpdateError


class NamedBarrierValue(Cell[None]):
    """Empty until each of `names` has been written, and then `None`."""

    def __init__(self, typ: Any, names: Set[Any]) -> None:
        super().__init__(typ)
        self.names = frozenset(names)

    def is_available(self) -> bool:
        return bool(self.value == self.names)

    def get(self) -> None:
        if not self.is_available():
            raise EmptyChannelError(f"Channel '{self.key}' is still waiting.")

    def update(self, values: Sequence[Any]) -> bool:
        if not self.names.issuperset(values):
            raise InvalidUpdateError(f"At key '{self.key}': A write is not one of its names.")
        seen = frozenset() if self.value is MISSING else self.value
        return not seen.issuperset(values) and self._hold(seen.union(values))


class NamedBarrierValueAfterFinish(AfterFinish, NamedBarrierValue):
    """Empty until each of `names` has been written and the run has finished."""
