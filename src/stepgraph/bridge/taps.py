"""The callback handlers by which a task hears of the models and tools that it calls.

A task has its own, and they are made with its config. So a stream of tokens needs no callbacks
for graphs and nodes, and a node that calls no Runnable has none at all.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, CallbackManager

from stepgraph._current import CURRENT_TASK
from stepgraph.bridge.tools import ToolCall
from stepgraph.bridge.watching import Watchers
from stepgraph.constants import TAG_NOSTREAM
from stepgraph.engine.driver import Abandoned

if TYPE_CHECKING:
    from stepgraph.bridge.messages import MessageStream
    from stepgraph.engine.events import Events
    from stepgraph.engine.task import Task

T = TypeVar("T")


class Tap(BaseCallbackHandler):
    run_inline = True

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        """Left undefined, it would have every prompt turned into text for `on_llm_start`."""


class Tokens(Tap):
    ignore_chain = ignore_agent = ignore_retriever = True

    def __init__(self, stream: MessageStream) -> None:
        self.stream = stream
        self.models: dict[UUID, dict[str, Any]] = {}

    # A chat model streams, even under `invoke`, if one of its handlers has these two methods.
    def tap_output_iter(self, run_id: UUID, output: Iterator[T]) -> Iterator[T]:
        return output

    def tap_output_aiter(self, run_id: UUID, output: AsyncIterator[T]) -> AsyncIterator[T]:
        return output

    def on_chat_model_start(
        self, *args: Any, run_id: UUID, tags: Any = None, metadata: Any = None, **kwargs: Any
    ) -> None:
        if TAG_NOSTREAM not in (tags or ()):
            self.models[run_id] = metadata = dict(metadata or {})
            if tags := [tag for tag in tags or () if not tag.startswith("seq:step")]:
                metadata["tags"] = tags

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        if (task := CURRENT_TASK.get()) and task.abandoned and not task.driver.is_async:
            raise Abandoned  # nobody is reading, and a thread can be stopped in no other way
        metadata = self.models.get(run_id)
        if metadata is not None and (message := getattr(chunk, "message", None)) is not None:
            if message.id is None:  # the id that langchain-core gives the whole message
                message.id = f"lc_run--{run_id}"
            self.stream.send(message, metadata)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        metadata = self.models.pop(run_id, None)
        if metadata is not None and response.generations and response.generations[0]:
            self.stream.send_once(response.generations[0][0].message, metadata)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.models.pop(run_id, None)


class ToolCalls(Tap):
    ignore_chain = ignore_llm = ignore_chat_model = ignore_retriever = True

    def __init__(self, events: Events) -> None:
        self.events = events
        self.calls: dict[UUID, ToolCall] = {}

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, **more: Any) -> None:
        if TAG_NOSTREAM not in (more.get("tags") or ()):
            name = (serialized or {}).get("name") or more.get("name") or ""
            call_id = more.get("tool_call_id") or str(run_id)
            self.calls[run_id] = ToolCall(self.events, call_id, name, more.get("inputs"))

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if call := self.calls.pop(run_id, None):
            call.finish(output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if call := self.calls.pop(run_id, None):
            call.fail(error)


class Progress(Tap):
    """Whatever a Runnable reports is a sign of life for the idle timeouts around it."""

    def __init__(self, waiting: Sequence[Task]) -> None:
        self.waiting = waiting

    def report(self, *args: Any, **kwargs: Any) -> None:
        for task in self.waiting:
            task.heartbeat()


for _event in dir(BaseCallbackHandler):
    if _event.startswith("on_"):
        setattr(Progress, _event, Progress.report)


def add_taps(task: Task, config: dict[str, Any]) -> None:
    """Give a task's config the task's callbacks, with its taps in place of any other's."""
    run, callbacks = task.run, without_taps(task.callbacks)
    taps: list[Any] = []
    if isinstance(run.tracer, Watchers):
        for watcher in run.tracer.watchers:
            taps += watcher.handlers(task)
    if run.events and "tools" in run.events.modes:
        taps.append(ToolCalls(run.events))
    if waiting := list(_timing(task)):
        taps.append(Progress(waiting))
    if taps and not isinstance(callbacks, BaseCallbackManager):
        # On a manager, the node's labels outlast a call that passes tags or metadata of its own.
        taps, callbacks = [*(callbacks or ()), *taps], CallbackManager([])
        callbacks.add_tags(config["tags"])
        callbacks.metadata = config["metadata"].copy()
        callbacks.inheritable_metadata = config["metadata"].copy()
    for tap in taps:
        callbacks.add_handler(tap)
    config["callbacks"] = callbacks


def without_taps(callbacks: Any) -> Any:
    if not isinstance(callbacks, BaseCallbackManager):
        return callbacks and _others(callbacks)
    callbacks = callbacks.copy()
    callbacks.handlers = _others(callbacks.handlers)
    callbacks.inheritable_handlers = _others(callbacks.inheritable_handlers)
    return callbacks


def _others(handlers: Sequence[BaseCallbackHandler]) -> list[BaseCallbackHandler]:
    return [handler for handler in handlers if not isinstance(handler, Tap)]


def _timing(task: Task | None) -> Iterator[Task]:
    """The tasks, from this one outwards, whose timeouts count progress."""
    while task:
        if task.refreshes:
            yield task
        task = getattr(task, "caller", None) or task.run.lender
