"""The `tools` stream: the start, the partial output and the end of each tool call."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from stepgraph._current import CURRENT_TASK
from stepgraph.errors import GraphDrained, GraphInterrupt

if TYPE_CHECKING:
    from stepgraph.engine.events import Events

_LATEST: ContextVar[ToolCall | None] = ContextVar("stepgraph_tool_call", default=None)


class ToolCall:
    """A call that has started. Make it in the context that the tool will run in, or copy."""

    def __init__(self, events: Events, id: str, name: str, input: Any) -> None:
        self.events, self.id = events, id
        # Its end is reported from another context, so the variable cannot be reset then.
        self.outer, self.running = _running_call(), True
        _LATEST.set(self)
        self.send("tool-started", tool_name=name, **({} if input is None else {"input": input}))

    def finish(self, output: Any) -> None:
        self.running = False
        self.send("tool-finished", output=output)

    def fail(self, error: BaseException) -> None:
        self.running = False
        if not isinstance(error, GraphInterrupt | GraphDrained):  # a paused call has not ended
            self.send("tool-error", message=str(error))

    def send(self, event: str, **fields: Any) -> None:
        self.events.emit("tools", {"event": event, "tool_call_id": self.id, **fields})


def emit_output_delta(delta: Any) -> None:
    """Send part of the running tool's output to the `tools` stream, if anyone is reading it."""
    if task := CURRENT_TASK.get():
        task.progress()
    if call := _running_call():
        call.send("tool-output-delta", delta=delta)


def _running_call() -> ToolCall | None:
    call = _LATEST.get()
    while call and not call.running:
        call = call.outer
    return call
