"""A graph that runs on a server, called as if it were here.

Each request is written once, as a coroutine. Given the sync client, it never suspends.
"""

from __future__ import annotations

import copy
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Self

from stepgraph._current import CURRENT_TASK
from stepgraph._lazy import lazy
from stepgraph.bridge.runnable import LateRunnable
from stepgraph.constants import CONF, INTERRUPT
from stepgraph.engine import configs, questions
from stepgraph.engine.driver import complete
from stepgraph.engine.relayed import note_output
from stepgraph.engine.streams import Listener
from stepgraph.pregel import _remote_wire as wire
from stepgraph.pregel._remote_wire import RemoteException
from stepgraph.types import Command, GraphOutput, Interrupt, StateSnapshot

try:
    import langgraph_sdk
except ImportError as error:
    raise ImportError(
        "RemoteGraph needs langgraph-sdk. Install it: pip install langgraph-sdk"
    ) from error

if TYPE_CHECKING:
    from stepgraph.drawing.graph import Graph

__all__ = ["RemoteException", "RemoteGraph"]

Config = Mapping[str, Any] | None

_PAGE = 100


class RemoteGraph(LateRunnable):
    """The graph or assistant `assistant_id` of the server at `url`, or behind the given clients.

    Values come back as JSON. As a node, it passes the server's questions up, and their answers
    down. Keywords that are not named here, such as `context` and `headers`, go to the SDK.
    """

    def __init__(
        self,
        assistant_id: str,
        /,
        *,
        url: str | None = None,
        api_key: str | None = None,
        headers: dict[str, str] | None = None,
        client: Any = None,
        sync_client: Any = None,
        config: Config = None,
        name: str | None = None,
    ) -> None:
        self.assistant_id, self.name, self.config = assistant_id, name or assistant_id, config
        self._server: dict[str, Any] = {"url": url, "headers": headers}
        if api_key is not None:
            self._server["api_key"] = api_key
        given = {"client": client, "sync_client": sync_client}
        vars(self).update({name: one for name, one in given.items() if one})

    @lazy
    def client(self) -> Any:
        return langgraph_sdk.get_client(**self._located("client"))

    @lazy
    def sync_client(self) -> Any:
        return langgraph_sdk.get_sync_client(**self._located("sync_client"))

    def copy(self, update: Mapping[str, Any]) -> Self:
        other = copy.copy(self)
        vars(other).update(update)
        return other

    def with_config(self, config: Config = None, **values: Any) -> Self:
        return self.copy({"config": configs.merge(self.config, config, values)})

    def invoke(
        self, input: Any, config: Config = None, *, version: str = "v1", **options: Any
    ) -> Any:
        reader = _Reader("values", False, "v2")
        for _ in self._read(reader, input, config, options):
            pass
        return reader.result(version)

    async def ainvoke(
        self, input: Any, config: Config = None, *, version: str = "v1", **options: Any
    ) -> Any:
        reader = _Reader("values", False, "v2")
        async for _ in self._aread(reader, input, config, options):
            pass
        return reader.result(version)

    def stream(  # type: ignore[override]
        self, input: Any, config: Config = None, *, stream_mode: Any = None,
        subgraphs: bool = False, version: str = "v1", **options: Any,
    ) -> Iterator[Any]:  # fmt: skip
        return self._read(_Reader(stream_mode, subgraphs, version), input, config, options)

    def astream(  # type: ignore[override]
        self, input: Any, config: Config = None, *, stream_mode: Any = None,
        subgraphs: bool = False, version: str = "v1", **options: Any,
    ) -> AsyncIterator[Any]:  # fmt: skip
        return self._aread(_Reader(stream_mode, subgraphs, version), input, config, options)

    def get_state(self, config: Config, **options: Any) -> StateSnapshot:
        return complete(self._state(self.sync_client, config, options))

    async def aget_state(self, config: Config, **options: Any) -> StateSnapshot:
        return await self._state(self.client, config, options)

    def get_state_history(self, config: Config, **options: Any) -> Iterator[StateSnapshot]:
        return iter(complete(self._history(self.sync_client, config, **options)))

    async def aget_state_history(self, config: Config, **options: Any) -> AsyncIterator[Any]:
        for snapshot in await self._history(self.client, config, **options):
            yield snapshot

    def update_state(
        self, config: Config, values: Any, as_node: str | None = None, **options: Any
    ) -> Any:
        return complete(self._update(self.sync_client, config, values, as_node, options))

    async def aupdate_state(
        self, config: Config, values: Any, as_node: str | None = None, **options: Any
    ) -> Any:
        return await self._update(self.client, config, values, as_node, options)

    def get_graph(self, config: Config = None, **options: Any) -> Graph:  # type: ignore[override]
        return wire.drawing_of(self.sync_client.assistants.get_graph(self.assistant_id, **options))

    async def aget_graph(self, config: Config = None, **options: Any) -> Graph:
        return wire.drawing_of(await self.client.assistants.get_graph(self.assistant_id, **options))

    def _read(self, reader: _Reader, *call: Any) -> Iterator[Any]:
        with closing(complete(self._start(self.sync_client, reader, *call))) as parts:
            for part in parts:
                yield from reader.take(part.event, part.data)
        reader.end()

    async def _aread(self, reader: _Reader, *call: Any) -> AsyncIterator[Any]:
        async with aclosing(await self._start(self.client, reader, *call)) as parts:
            async for part in parts:
                for item in reader.take(part.event, part.data):
                    yield item
        reader.end()

    async def _start(
        self, client: Any, reader: _Reader, input: Any, given: Config, options: Any
    ) -> Any:
        config, task = configs.merge(self.config, given), reader.task
        thread_id = config[CONF].get("thread_id")
        resumed = thread_id and task and task.run.resumed_at == task.run.step
        # The node runs again from its start, but the server is still where it paused.
        if task and resumed and (asked := await self._open_questions(client, str(thread_id))):
            answers = {q.id: task.run.answers[q.id] for q in asked if q.id in task.run.answers}
            if not answers:
                raise questions.raised_in(task, asked)
            input = Command(resume=answers)
        request = {
            **wire.input_to_send(input),
            "config": wire.config_to_send(config),
            "checkpoint": self._checkpoint(config),
            "stream_mode": reader.wanted,
            "stream_subgraphs": reader.listener.subgraphs,
            "if_not_exists": "create",
        }
        return client.runs.stream(
            thread_id and str(thread_id), self.assistant_id, **request | options
        )

    async def _open_questions(self, client: Any, thread_id: str) -> tuple[Interrupt, ...]:
        try:
            return wire.snapshot_of(await _reply(client.threads.get_state(thread_id))).interrupts
        except langgraph_sdk.errors.NotFoundError:
            return ()

    async def _state(self, client: Any, config: Config, options: Any) -> StateSnapshot:
        return wire.snapshot_of(
            await _reply(client.threads.get_state(**self._at(config), **options))
        )

    async def _history(
        self, client: Any, config: Config, *, filter: Any = None, before: Config = None,
        limit: int | None = None, **options: Any,
    ) -> list[StateSnapshot]:  # fmt: skip
        found: list[StateSnapshot] = []
        while wanted := _PAGE if limit is None else min(_PAGE, limit - len(found)):
            page = {"limit": wanted, "before": wire.checkpoint_in(before), "metadata": filter}
            states = await _reply(client.threads.get_history(**self._at(config), **page, **options))
            found += map(wire.snapshot_of, states)
            if len(states) < wanted:
                break
            before = found[-1].config
        return found

    async def _update(
        self, client: Any, config: Config, values: Any, as_node: str | None, options: Any
    ) -> Any:
        edit = {"values": values, "as_node": as_node, **self._at(config), **options}
        return wire.config_of((await _reply(client.threads.update_state(**edit)))["checkpoint"])

    def _at(self, given: Config) -> dict[str, Any]:
        config = configs.merge(self.config, given)
        if not (thread_id := config[CONF].get("thread_id")):
            raise ValueError('Name the thread: {"configurable": {"thread_id": ...}}.')
        return {"thread_id": str(thread_id), "checkpoint": self._checkpoint(config)}

    def _checkpoint(self, config: configs.Config) -> Any:
        """A node's config points into the local thread, which the server knows nothing of."""
        return None if configs.TASK in config[CONF] else wire.checkpoint_in(config)

    def _located(self, client: str) -> dict[str, Any]:
        if self._server["url"] is None:
            raise ValueError(f"This call needs RemoteGraph(url=...) or RemoteGraph({client}=...).")
        return self._server


class _Reader:
    """Gives a server's events the shapes that a local stream has."""

    def __init__(self, modes: Any, subgraphs: bool, version: str) -> None:
        self.listener = Listener(
            modes or "updates", subgraphs=subgraphs, version=version, eager=False
        )
        asked = {"updates", *self.listener.modes}  # questions arrive among the updates
        self.wanted = sorted("messages-tuple" if mode == "messages" else mode for mode in asked)
        self.task = CURRENT_TASK.get()
        self.values: Any = None
        self.interrupts: tuple[Interrupt, ...] = ()

    def take(self, event: str, data: Any) -> Iterator[Any]:
        mode, *ns = event.split("|")
        if mode == "error":
            raise RemoteException(data)
        asked: tuple[Interrupt, ...] = ()
        if mode in ("values", "updates") and isinstance(data, dict) and INTERRUPT in data:
            asked = wire.interrupts_of(data.pop(INTERRUPT))
            self.interrupts = questions.distinct([*self.interrupts, *asked])
            if mode == "updates":
                data[INTERRUPT], asked = asked, ()
        if mode == "values" and not ns and (data or not asked):
            self.values = data
        if mode in self.listener.modes:
            self.listener.put(tuple(ns), mode, tuple(data) if mode == "messages" else data, asked)
            yield self.listener.queue.popleft()

    def end(self) -> None:
        if self.task and self.interrupts:
            raise questions.raised_in(self.task, self.interrupts)

    def result(self, version: str) -> Any:
        if self.task:
            note_output(self.task, None, self.values)
        if version == "v2":
            return GraphOutput(self.values, self.interrupts)
        if self.interrupts:
            return {**(self.values or {}), INTERRUPT: list(self.interrupts)}
        return self.values


async def _reply(pending: Any) -> Any:
    return await pending if isawaitable(pending) else pending
