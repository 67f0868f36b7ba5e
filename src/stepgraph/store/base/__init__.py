"""The interface of a store. A back end supplies `batch` and `abatch`; the rest is built on them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, Literal, TypedDict

from stepgraph.store.base.embed import (
    IndexConfig,
    ensure_embeddings,
    get_text_at_path,
    tokenize_path,
)
from stepgraph.store.base.namespaces import (
    InvalidNamespaceError,
    Namespace,
    check_labels,
    validate_op_namespace,
)
from stepgraph.store.base.ops import (
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    NamespaceMatchType,
    NamespacePath,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)

__all__ = [
    "NOT_PROVIDED", "BaseStore", "GetOp", "IndexConfig", "InvalidNamespaceError", "Item",
    "ListNamespacesOp", "MatchCondition", "NamespaceMatchType", "NamespacePath", "NotProvided",
    "Op", "PutOp", "Result", "SearchItem", "SearchOp", "TTLConfig", "ensure_embeddings",
    "get_text_at_path", "tokenize_path", "validate_op_namespace",
]  # fmt: skip


class NotProvided(Enum):
    """Tells an argument that was left out from one that is None."""

    NOT_PROVIDED = 0


NOT_PROVIDED = NotProvided.NOT_PROVIDED
Fields = Literal[False] | list[str] | None


class TTLConfig(TypedDict, total=False):
    """How items expire. Times are in minutes."""

    default_ttl: float | None
    refresh_on_read: bool
    """Whether reading an item starts its time again. True by default."""
    sweep_interval_minutes: float | None
    omit_expired: bool
    """Changes nothing: an expired item is never returned."""


class BaseStore(ABC):
    """Holds dicts by namespace and key, for every thread of a graph to share."""

    supports_ttl: bool = False
    ttl_config: TTLConfig | None = None

    @abstractmethod
    def batch(self, ops: Iterable[Op]) -> list[Any]:
        """Answer each operation, in the order given."""

    @abstractmethod
    async def abatch(self, ops: Iterable[Op]) -> list[Any]:
        """`batch`, for an event loop."""

    def get(
        self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None
    ) -> Item | None:
        """The item at this address, if there is one."""
        item: Item | None = self.batch([self._get_op(namespace, key, refresh_ttl)])[0]
        return item

    def put(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: Fields = None,
        *,
        ttl: float | NotProvided | None = NOT_PROVIDED,
    ) -> None:
        """Store an item, replacing any at its address.

        `index` names the fields to embed, in place of the store's; False embeds none. The item
        expires `ttl` minutes after its last use.
        """
        self.batch([self._put_op(namespace, key, value, index, ttl)])

    def delete(self, namespace: Namespace, key: str) -> None:
        """Delete the item at this address, if there is one."""
        self.batch([PutOp(check_labels(namespace), str(key), None)])

    def search(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        """The items in and below a namespace that pass `filter`, closest to `query` first."""
        op = self._search_op(namespace_prefix, filter, limit, offset, query, refresh_ttl)
        items: list[SearchItem] = self.batch([op])[0]
        return items

    def list_namespaces(
        self,
        *,
        prefix: NamespacePath | None = None,
        suffix: NamespacePath | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        """The namespaces that hold items, sorted, and cut to `max_depth` labels."""
        op = _list_op(prefix, suffix, max_depth, limit, offset)
        namespaces: list[Namespace] = self.batch([op])[0]
        return namespaces

    async def aget(
        self, namespace: Namespace, key: str, *, refresh_ttl: bool | None = None
    ) -> Item | None:
        item: Item | None = (await self.abatch([self._get_op(namespace, key, refresh_ttl)]))[0]
        return item

    async def aput(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: Fields = None,
        *,
        ttl: float | NotProvided | None = NOT_PROVIDED,
    ) -> None:
        await self.abatch([self._put_op(namespace, key, value, index, ttl)])

    async def adelete(self, namespace: Namespace, key: str) -> None:
        await self.abatch([PutOp(check_labels(namespace), str(key), None)])

    async def asearch(
        self,
        namespace_prefix: Namespace,
        /,
        *,
        query: str | None = None,
        filter: dict[str, Any] | None = None,
        limit: int = 10,
        offset: int = 0,
        refresh_ttl: bool | None = None,
    ) -> list[SearchItem]:
        op = self._search_op(namespace_prefix, filter, limit, offset, query, refresh_ttl)
        items: list[SearchItem] = (await self.abatch([op]))[0]
        return items

    async def alist_namespaces(
        self,
        *,
        prefix: NamespacePath | None = None,
        suffix: NamespacePath | None = None,
        max_depth: int | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Namespace]:
        op = _list_op(prefix, suffix, max_depth, limit, offset)
        namespaces: list[Namespace] = (await self.abatch([op]))[0]
        return namespaces

    def _get_op(self, namespace: Namespace, key: str, refresh_ttl: bool | None) -> GetOp:
        return GetOp(check_labels(namespace), str(key), self._refreshes(refresh_ttl))

    def _put_op(
        self,
        namespace: Namespace,
        key: str,
        value: Mapping[str, Any],
        index: Fields,
        ttl: float | NotProvided | None,
    ) -> PutOp:
        namespace = check_labels(namespace)
        if not namespace:
            raise InvalidNamespaceError("Namespace cannot be empty.")
        if namespace[0] == "langgraph":
            raise InvalidNamespaceError('Root label for namespace cannot be "langgraph".')
        if ttl is NOT_PROVIDED:
            ttl = self.ttl_config.get("default_ttl") if self.ttl_config else None
        elif ttl is not None and not self.supports_ttl:
            raise NotImplementedError(
                f"TTL is not supported by {type(self).__name__}. Leave out `ttl`."
            )
        return PutOp(namespace, str(key), value, index, ttl)

    def _search_op(
        self,
        prefix: Namespace,
        filter: dict[str, Any] | None,
        limit: int,
        offset: int,
        query: str | None,
        refresh_ttl: bool | None,
    ) -> SearchOp:
        refresh = self._refreshes(refresh_ttl)
        return SearchOp(check_labels(prefix), filter, limit, offset, query, refresh)

    def _refreshes(self, asked: bool | None) -> bool:
        if asked is not None:
            return asked
        return self.ttl_config.get("refresh_on_read", True) if self.ttl_config else True


def _list_op(
    prefix: NamespacePath | None,
    suffix: NamespacePath | None,
    max_depth: int | None,
    limit: int,
    offset: int,
) -> ListNamespacesOp:
    starts = (MatchCondition("prefix", check_labels(prefix)),) if prefix else ()
    ends = (MatchCondition("suffix", check_labels(suffix)),) if suffix else ()
    return ListNamespacesOp(starts + ends, max_depth, limit, offset)
