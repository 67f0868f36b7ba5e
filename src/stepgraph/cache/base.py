"""The interface of a node cache."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from stepgraph._db.waiting import off_loop
from stepgraph.checkpoint.serde.base import check_serde

ValueT = TypeVar("ValueT")
T = TypeVar("T")

Namespace = tuple[str, ...]
FullKey = tuple[Namespace, str]


class BaseCache(ABC, Generic[ValueT]):
    """Holds values by key, each for a number of seconds or for good. Safe from any thread."""

    blocks: ClassVar[bool] = True
    """Whether calls wait on I/O, and so should be kept off an event loop."""

    serde: Any = None

    def __init__(self, *, serde: Any = None) -> None:
        self.serde = check_serde(serde)

    @abstractmethod
    def get(self, keys: Sequence[FullKey]) -> dict[FullKey, ValueT]:
        """A fresh copy of the value of each key that has one."""

    @abstractmethod
    def set(self, pairs: Mapping[FullKey, tuple[ValueT, float | None]]) -> None:
        """Store each key's value for its time to live, in seconds. None means for good."""

    @abstractmethod
    def clear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        """Forget the values in these namespaces, or in all of them."""

    async def aget(self, keys: Sequence[FullKey]) -> dict[FullKey, ValueT]:
        return await self._await(self.get, keys)

    async def aset(self, pairs: Mapping[FullKey, tuple[ValueT, float | None]]) -> None:
        await self._await(self.set, pairs)

    async def aclear(self, namespaces: Sequence[Namespace] | None = None) -> None:
        await self._await(self.clear, namespaces)

    async def _await(self, call: Callable[[Any], T], argument: Any) -> T:
        return await off_loop(call, argument) if self.blocks else call(argument)
