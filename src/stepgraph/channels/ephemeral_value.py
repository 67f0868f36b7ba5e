"""A key that lasts for one step."""

from typing import Any

from stepgraph.channels.any_value import AnyValue
from stepgraph.channels.base import Value


class EphemeralValue(AnyValue[Value]):
    """Holds the previous step's write, and is empty if there was none."""

    def __init__(self, typ: Any, guard: bool = True) -> None:
        super().__init__(typ)
        self.guard = guard
