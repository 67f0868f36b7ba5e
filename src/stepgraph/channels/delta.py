"""A reducer that takes its writes as a list."""

from collections.abc import Callable, Sequence
from typing import Any

from stepgraph.channels.base import Value
from stepgraph.channels.binop import BinaryOperatorAggregate


class DeltaChannel(BinaryOperatorAggregate[Value]):
    """Reduces with `reducer(state, writes)`.

    Every key is stored as changes, so this is not needed for that, and `snapshot_frequency` has
    no effect.
    """

    def __init__(
        self,
        reducer: Callable[[Any, Sequence[Any]], Any],
        typ: Any = None,
        *,
        snapshot_frequency: int | None = None,
    ) -> None:
        single = getattr(reducer, "for_one_write", None)
        super().__init__(typ, single or (lambda state, write: reducer(state, [write])))
        self.reducer = reducer
