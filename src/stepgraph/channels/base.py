"""What a channel is: a key with its own rules for taking writes and for being stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Final, Generic, Self

from typing_extensions import TypeVar

from stepgraph.errors import EmptyChannelError, InvalidUpdateError

MISSING: Final[Any] = object()
"""The absence of a value, where `None` is one."""

Value = TypeVar("Value", default=Any)
Update = TypeVar("Update", default=Any)
Saved = TypeVar("Saved", default=Any)


class BaseChannel(ABC, Generic[Value, Update, Saved]):
    """Put one in a key's `Annotated` metadata. It is a template: runs use restored copies."""

    def __init__(self, typ: Any, key: str = "") -> None:
        self.typ = typ
        self.key = key

    @abstractmethod
    def get(self) -> Value:
        """The current value. Raises `EmptyChannelError` if there is none."""

    @abstractmethod
    def update(self, values: Sequence[Update]) -> bool:
        """Take one step's writes, which may be none. Return whether anything changed."""

    @abstractmethod
    def from_checkpoint(self, checkpoint: Saved | Any) -> Self:
        """A new channel like this one that holds `checkpoint`, or is empty for `MISSING`."""

    def checkpoint(self) -> Saved | Any:
        """What to store, or `MISSING`."""
        return self.get() if self.is_available() else MISSING

    def is_available(self) -> bool:
        try:
            self.get()
        except EmptyChannelError:
            return False
        return True

    def finish(self) -> bool:
        """The run has nothing left to do. Return whether that changes anything."""
        return False

    def copy(self) -> Self:
        return self.from_checkpoint(self.checkpoint())


class Cell(BaseChannel[Value]):
    """A channel whose whole state is one value, which it replaces and never alters."""

    value: Any = MISSING
    guard = False
    """Whether to refuse two writes in one step."""

    def get(self) -> Value:
        if self.value is MISSING:
            raise EmptyChannelError(f"Channel '{self.key}' holds no value.")
        return self.value  # type: ignore[no-any-return]

    def is_available(self) -> bool:
        return self.value is not MISSING

    def checkpoint(self) -> Any:
        return self.value

    def from_checkpoint(self, checkpoint: Any) -> Self:
        restored = object.__new__(type(self))  # `copy.copy` takes longer than a whole step
        restored.__dict__ = {**self.__dict__, "value": checkpoint}
        return restored

    def update(self, values: Sequence[Any]) -> bool:
        if self.guard and len(values) > 1:
            raise InvalidUpdateError(
                f"At key '{self.key}': Can receive only one value per step. Give "
                f"{type(self).__name__} guard=False, or use an Annotated reducer."
            )
        return bool(values) and self._hold(values[-1])

    def _hold(self, value: Any) -> bool:
        changed = value is not MISSING or self.value is not MISSING
        self.value = value
        return changed
