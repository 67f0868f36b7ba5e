"""A thread's checkpoints and writes, read from the tables of either of LangGraph's savers."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, NamedTuple

from msgspec import Raw, Struct, msgpack

from stepgraph.checkpoint.codec import Tree
from stepgraph.checkpoint.log.records import Image
from stepgraph.compat.importing.report import NotCarried
from stepgraph.compat.importing.source import Source
from stepgraph.compat.importing.values import Decoder, sharing, tree_of
from stepgraph.errors import StorageError

SENDS = "__pregel_tasks"
BRANCH = "branch:to:"
JOIN = "join:"

_OLDEST_FORMAT, _NEWEST_FORMAT = 3, 4
_PAGE = 500
_BLOB_PAGE = 64


def is_signal(channel: str) -> bool:
    """Whether a channel schedules tasks, rather than holding state."""
    return channel == SENDS or channel.startswith((BRANCH, JOIN))


class Write(NamedTuple):
    task: str
    path: str
    """Empty where an older LangGraph wrote it."""
    channel: str
    value: Any


@dataclass(slots=True)
class Saved:
    """One of LangGraph's checkpoints."""

    ns: str
    id: str
    parent_id: str | None
    format: int
    metadata: dict[str, Any]
    versions: dict[str, Any]
    seen: dict[str, dict[str, Any]]
    """For each node, the versions of the signals that last ran it."""
    state: Image = field(default_factory=dict)
    signals: dict[str, Any] = field(default_factory=dict)
    writes: list[Write] = field(default_factory=list)
    """Those made in the step after it, in the order that LangGraph applies them."""
    deltas: set[str] = field(default_factory=set)
    """Keys that it shows to be `DeltaChannel`s."""


class _Body(Struct):
    v: int
    channel_values: dict[str, Raw] = {}
    channel_versions: dict[str, Any] = {}
    versions_seen: dict[str, dict[str, Any]] = {}


_decode_body = msgpack.Decoder(_Body).decode


def holds_threads(source: Source) -> bool:
    if "checkpoints" not in source.tables or _writes_table(source) not in source.tables:
        return False
    if not source.tables["checkpoints"] >= {"checkpoint_id", "checkpoint_ns"}:
        raise StorageError(
            "The source's checkpoints have no ids or namespaces. They are a shallow saver's, or "
            "older than LangGraph 0.2, and cannot be imported."
        )
    return True


def count_threads(source: Source) -> int:
    with source.snapshot():
        [(count,)] = source.rows("SELECT count(DISTINCT thread_id) FROM checkpoints")
    return int(count)


def thread_ids(source: Source) -> Iterator[str]:
    sign, after = ">=", ""
    while True:
        with source.snapshot():
            sql = f"SELECT DISTINCT thread_id FROM checkpoints WHERE thread_id {sign} ?"
            page = [id for (id,) in source.rows(f"{sql} ORDER BY thread_id LIMIT {_PAGE}", after)]
        if not page:
            return
        yield from page
        sign, after = ">", page[-1]


def _writes_table(source: Source) -> str:
    return "writes" if source.dialect == "sqlite" else "checkpoint_writes"


class SavedThread:
    """For use within one snapshot. Until `read`, it has fetched only enough to tell a change."""

    def __init__(self, source: Source, thread_id: str, key: bytes | None) -> None:
        self._source = source
        self._thread_id = thread_id
        self.decoder = Decoder(key)
        self._latest: dict[tuple[str, str], Tree] = {}
        table, value = _writes_table(source), "value" if source.dialect == "sqlite" else "blob"
        path = source.column(table, "task_path", "''")
        columns = f"checkpoint_ns, checkpoint_id, {path}, task_id, idx, channel, type, {value}"
        self._writes = sorted(self._select(columns, table))
        self.ids: list[str] = sorted(id for (id,) in self._select("checkpoint_id", "checkpoints"))
        self.digest = blake2b(msgpack.encode([self.ids, self._writes]), digest_size=16).hexdigest()

    def read(self) -> list[Saved]:
        """Its checkpoints, oldest first."""
        found = self._from_sqlite() if self._source.dialect == "sqlite" else self._from_postgres()
        by_id = {(saved.ns, saved.id): saved for saved in found}
        for ns, id, path, task, _, channel, kind, data in self._writes:
            if saved := by_id.get((ns, id)):
                value = self.decoder.value(channel, kind, data)
                saved.writes.append(Write(task, path, channel, value))
        return sorted(by_id.values(), key=lambda saved: saved.id)

    def _select(self, columns: str, table: str, rest: str = "", *params: Any) -> Iterator[Any]:
        sql = f"SELECT {columns} FROM {table} WHERE thread_id = ? {rest}"
        return self._source.rows(sql, self._thread_id, *params)

    def _from_sqlite(self) -> Iterator[Saved]:
        columns = "checkpoint_ns, checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata"
        rows = self._select(columns, "checkpoints", "ORDER BY checkpoint_ns, checkpoint_id")
        last: dict[str, tuple[Raw, Any]] = {}
        for ns, id, parent, kind, data, metadata in rows:
            kind, data = self.decoder.decrypted(kind, data)
            if kind != "msgpack":
                self.decoder.value("any", kind, data)
            body = _decode_body(data)
            versions, seen = body.channel_versions, body.versions_seen
            saved = _saved(ns, id, parent, body.v, metadata, versions, seen)
            for name, raw in body.channel_values.items():
                if name not in last or last[name][0] != raw:
                    last[name] = raw, self._load(saved, name, kind, bytes(raw))
                _put(saved, name, last[name][1])
            yield saved

    def _from_postgres(self) -> list[Saved]:
        columns = (
            "checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint::text, metadata::text"
        )
        found = []
        users: dict[tuple[str, str, str], list[Saved]] = {}
        for ns, id, parent, text, metadata in self._select(columns, "checkpoints"):
            body = json.loads(text)
            versions, seen = body["channel_versions"], body["versions_seen"]
            found.append(saved := _saved(ns, id, parent, body["v"], metadata, versions, seen))
            for name, value in (body.get("channel_values") or {}).items():
                _put(saved, name, value if is_signal(name) else tree_of(value))
            for name, version in versions.items():
                users.setdefault((ns, name, str(version)), []).append(saved)
        for ns, name, version, kind, data in self._blobs():
            if kind != "empty" and (holders := users.get((ns, name, version))):
                value = self._load(holders[0], name, kind, data)
                for saved in holders:
                    _put(saved, name, value)
        return found

    def _blobs(self) -> Iterator[Any]:
        """In pages, since a long thread's blobs add up to the square of its length."""
        key = "checkpoint_ns, channel, version"
        rest = f"AND ({key}) > (?, ?, ?) ORDER BY {key} LIMIT {_BLOB_PAGE}"
        after = "", "", ""
        while page := list(self._select(f"{key}, type, blob", "checkpoint_blobs", rest, *after)):
            yield from page
            if len(page) < _BLOB_PAGE:
                return
            after = page[-1][:3]

    def _load(self, saved: Saved, name: str, kind: str, data: bytes) -> Any:
        """A signal's value, or a key's tree."""
        snapshots = self.decoder.snapshots
        value = self.decoder.value(name, kind, data)
        if self.decoder.snapshots > snapshots:
            saved.deltas.add(name)
        if is_signal(name):
            return value
        tree = self._latest[saved.ns, name] = sharing(
            self._latest.get((saved.ns, name)), tree_of(value)
        )
        return tree


def _saved(
    ns: str, id: str, parent: str | None, format: int, metadata: Any, versions: Any, seen: Any
) -> Saved:
    if format < _OLDEST_FORMAT:
        raise NotCarried("It has checkpoints from before LangGraph 0.4, which cannot be read.")
    if format > _NEWEST_FORMAT:
        raise NotCarried("It was stored by a newer LangGraph. Upgrade stepgraph.")
    saved = Saved(ns, id, parent, format, json.loads(metadata or "{}"), versions, seen)
    saved.deltas.update(saved.metadata.get("counters_since_delta_snapshot") or ())
    return saved


def _put(saved: Saved, name: str, value: Any) -> None:
    (saved.signals if is_signal(name) else saved.state)[name] = value
