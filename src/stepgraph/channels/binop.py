"""A reducer, spelled as a channel."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from stepgraph.channels.base import MISSING, Cell, Value


class BinaryOperatorAggregate(Cell[Value]):
    """The same as `Annotated[typ, operator]`."""

    def __init__(self, typ: Any, operator: Callable[[Any, Any], Any]) -> None:
        super().__init__(typ)
        self.operator = operator

    def update(self, values: Sequence[Any]) -> bool:
        held = [] if self.value is MISSING else [self.value]
        return bool(values) and self._hold(reduce(self.operator, [*held, *values]))
