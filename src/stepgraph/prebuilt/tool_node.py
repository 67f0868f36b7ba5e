"""`ToolNode`: runs the tool calls of a model's message, side by side."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from typing_extensions import TypedDict

from stepgraph._current import CURRENT_TASK
from stepgraph.constants import CONF
from stepgraph.engine import configs
from stepgraph.engine.action import NativeNode
from stepgraph.engine.calls import run_branches
from stepgraph.engine.driver import THREADS, Driver, asyncio_driver, complete
from stepgraph.errors import ParentCommand
from stepgraph.prebuilt._calling import Handler, Hook, invoke, side_by_side
from stepgraph.prebuilt._injection import (
    InjectedState,
    InjectedStore,
    ToolRuntime,
    tool_runtime,
    value_in,
)
from stepgraph.prebuilt._leaving import Commands, among_tasks, in_one_task
from stepgraph.prebuilt._tool_errors import (
    INVALID_TOOL_NAME_ERROR_TEMPLATE,
    TOOL_CALL_ERROR_TEMPLATE,
    TOOL_INVOCATION_ERROR_TEMPLATE,
    UNREADABLE_CALL,
    ErrorHandling,
    ErrorPolicy,
    ToolInvocationError,
    report_bad_arguments,
    unknown_tool,
)
from stepgraph.prebuilt._tool_outputs import (
    checked,
    combine,
    error_message,
    from_wrapper,
    msg_content_output,
)
from stepgraph.prebuilt._tools import ReadyTool, by_name
from stepgraph.prebuilt._turns import last_turn
from stepgraph.runtime import Runtime
from stepgraph.schema.copies import detached
from stepgraph.types import Command

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task

__all__ = [
    "INVALID_TOOL_NAME_ERROR_TEMPLATE",
    "TOOL_CALL_ERROR_TEMPLATE",
    "TOOL_INVOCATION_ERROR_TEMPLATE",
    "AsyncToolCallWrapper",
    "InjectedState",
    "InjectedStore",
    "ToolCallRequest",
    "ToolCallWithContext",
    "ToolCallWrapper",
    "ToolInvocationError",
    "ToolNode",
    "ToolRuntime",
    "msg_content_output",
    "tools_condition",
]

_GIVEN_RUNTIME = "__pregel_runtime"
"""Where a config may carry a `Runtime`, for a node that is invoked outside a graph."""


@dataclass
class ToolCallRequest:
    """One call on its way to a tool. `tool` is `None` if the model named an unknown one."""

    tool_call: ToolCall
    tool: BaseTool | None
    state: Any
    runtime: ToolRuntime

    def override(self, **overrides: Any) -> ToolCallRequest:
        """A copy with some fields replaced. A new `state` is also the runtime's."""
        request = replace(self, **overrides)
        if "state" in overrides and isinstance(request.runtime, ToolRuntime):
            request.runtime = replace(request.runtime, state=request.state)
        return request


ToolResult: TypeAlias = ToolMessage | Command[Any]
ToolCallWrapper: TypeAlias = Callable[
    [ToolCallRequest, Callable[[ToolCallRequest], ToolResult]], ToolResult
]
AsyncToolCallWrapper: TypeAlias = Callable[
    [ToolCallRequest, Callable[[ToolCallRequest], Awaitable[ToolResult]]], Awaitable[ToolResult]
]
ToolCallWithContext = TypedDict(
    "ToolCallWithContext",
    {"tool_call": ToolCall, "__type": Literal["tool_call_with_context"], "state": Any},
)


@dataclass(slots=True)
class _Batch:
    """The calls in one input, and what they share."""

    calls: Sequence[ToolCall]
    state: Any
    key: str | None
    """Where their answers go, or `None` if the input was a bare list of messages."""
    driver: Driver
    config: RunnableConfig | None
    """What `invoke` was given. As a node, each call takes its task's."""


class ToolNode(NativeNode, Runnable[Any, Any]):
    """Runs the tool calls of the latest AI message, and returns their answers.

    The input is a state with messages, a list of messages or a list of tool calls.

    `handle_tool_errors` says which failures become an error message for the model: by default
    only bad arguments; `True` or a fixed string for all; exception classes; or a function, which
    is given those that its first parameter is annotated with. `wrap_tool_call(request, handler)`
    surrounds each call, and may change, repeat or skip it.
    """

    keeps_finished_calls = True
    """Whether a call that has finished is spared a second run when its sibling pauses."""

    def __init__(
        self,
        tools: Sequence[BaseTool | Callable[..., Any]],
        *,
        name: str = "tools",
        tags: list[str] | None = None,
        handle_tool_errors: ErrorHandling = report_bad_arguments,
        messages_key: str = "messages",
        wrap_tool_call: ToolCallWrapper | None = None,
        awrap_tool_call: AsyncToolCallWrapper | None = None,
    ) -> None:
        self.name = name
        self.tags = tags
        self._tools = by_name(tools)
        self._messages_key = messages_key
        self._ready = {name: ReadyTool(tool, messages_key) for name, tool in self._tools.items()}
        self._handle_tool_errors = handle_tool_errors
        self._errors = ErrorPolicy(handle_tool_errors)
        if iscoroutinefunction(wrap_tool_call):
            wrap_tool_call, awrap_tool_call = None, awrap_tool_call or wrap_tool_call
        self._wrappers: Sequence[Hook] = ()
        if wrap_tool_call or awrap_tool_call:
            self._wrappers = [Hook("wrap_tool_call", wrap_tool_call, awrap_tool_call)]

    def wrapped_in(self, wrappers: Sequence[Hook]) -> ToolNode:
        """A copy whose calls pass through `wrappers`, of which the first is the outermost."""
        node = copy.copy(self)
        node._wrappers = [*wrappers, *self._wrappers]
        return node

    @property
    def tools_by_name(self) -> dict[str, BaseTool]:
        return self._tools

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return complete(self._invoke(THREADS, input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._invoke(asyncio_driver(), input, config)

    async def run_as_node(self, task: Task, input: Any) -> Any:
        cls = type(self)
        if cls.invoke is not ToolNode.invoke or cls.ainvoke is not ToolNode.ainvoke:
            return await invoke(task.driver, self, input, task.config)  # a subclass's own
        return await self._run(task, _Batch(*self._read(input, task), task.driver, None))

    def leave(self, run: Run, leaving: Commands) -> Commands:
        done = [task for task in run.tasks if task.finished and task.node.action.target is self]
        return among_tasks(run, leaving, done, self._messages_key)

    async def _invoke(self, driver: Driver, input: Any, config: RunnableConfig | None) -> Any:
        config = ensure_config(config)
        task = CURRENT_TASK.get() or config[CONF].get(configs.TASK)
        return await self._run(task, _Batch(*self._read(input, task), driver, config))

    def _read(self, input: Any, task: Task | None) -> tuple[Sequence[ToolCall], Any, str | None]:
        key = self._messages_key
        if isinstance(input, list) and input and _is_call(input[-1]):
            return input, task.owner.node.view(task.run.values) if task else {}, key
        if isinstance(input, dict) and input.get("__type") == "tool_call_with_context":
            return [input["tool_call"]], input["state"], key
        asked, _ = last_turn(_messages(input, key))
        if asked is None:
            raise ValueError("No AIMessage found in input")
        return asked.tool_calls, input, None if isinstance(input, list) else key

    async def _run(self, task: Task | None, batch: _Batch) -> Any:
        for wrapper in self._wrappers:
            wrapper.check(batch.driver)
        # The place is part of a branch's name because some models repeat an id, or give none.
        branches = {
            f"{place}:{call['name']}:{call['id']}": partial(self._outcome, batch, call)
            for place, call in enumerate(batch.calls)
        }
        if not task:
            limit = batch.config.get("max_concurrency") if batch.config else None
            starts = (partial(branch, None) for branch in branches.values())
            return combine(await side_by_side(batch.driver, starts, limit), batch.key)
        results = await run_branches(task, branches, batch.driver, self.keeps_finished_calls)
        combined = combine(results, batch.key)
        if batch.key and type(combined) is list:
            return in_one_task(task.run, combined, batch.key)
        return combined

    async def _outcome(self, batch: _Batch, call: ToolCall, task: Task | None) -> Any:
        try:
            return await self._answer(batch, call, task)
        except ParentCommand as handed_up:  # by a graph that the tool ran
            if batch.config is not None:
                raise
            return list(handed_up.args)  # as the task would, but without losing the other calls

    async def _answer(self, batch: _Batch, call: ToolCall, task: Task | None) -> Any:
        if call.get("type", "tool_call") != "tool_call":
            return error_message(call, UNREADABLE_CALL)
        # A copy, so that what a wrapper or a tool adds to the call stays out of the thread.
        call, tool = detached(call), self._tools.get(call["name"])
        config = self._config(batch, call, task)
        runtime = partial(self._runtime, batch, call, task, config)
        execute = partial(self._execute, batch, config)
        if not self._wrappers:
            return await execute(call, tool, runtime)

        async def innermost(request: ToolCallRequest) -> Any:
            return await execute(request.tool_call, request.tool, lambda: request.runtime)

        handler: Handler = innermost
        for wrapper in reversed(self._wrappers):
            handler = partial(wrapper.wrap, batch.driver, handler=handler)
        try:
            result = await handler(ToolCallRequest(call, tool, batch.state, runtime()))
        except Exception as error:
            return self._errors.answer(call, error)
        return from_wrapper(result, call) if task else result

    def _config(self, batch: _Batch, call: ToolCall, task: Task | None) -> Any:
        config: Any = batch.config
        if config is None:
            assert task
            config = task.config
        else:
            config = {**config, CONF: {**config[CONF], **({configs.TASK: task} if task else {})}}
        config = {**config, "metadata": {**config["metadata"], "lc_tool_call_id": call["id"]}}
        if self.tags:
            config["tags"] = [*config["tags"], *self.tags]
        return config

    def _runtime(
        self, batch: _Batch, call: ToolCall, task: Task | None, config: Any
    ) -> ToolRuntime:
        given = batch.config[CONF].get(_GIVEN_RUNTIME) if batch.config else None
        runtime = given or (task.runtime if task else Runtime())
        return tool_runtime(runtime, batch.state, config, call, list(self._tools.values()))

    async def _execute(
        self,
        batch: _Batch,
        config: RunnableConfig,
        call: ToolCall,
        tool: BaseTool | None,
        runtime: Callable[[], ToolRuntime],
    ) -> Any:
        if tool is None:
            return unknown_tool(call, self._tools)
        ready = self._ready.get(tool.name)
        if ready is None or ready.tool is not tool:  # a wrapper brought its own
            ready = ReadyTool(tool, self._messages_key)
        args = ready.injections.visible(call["args"])
        if ready.injections.hidden:
            args |= ready.injections.supplied(runtime())
        try:
            return checked(await ready.call(batch.driver, call, args, config), call, batch.key)
        except Exception as error:
            return self._errors.answer(call, error)


def _is_call(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") in ("tool_call", "invalid_tool_call")


def _messages(state: Any, key: str) -> Sequence[Any]:
    has_key = key in state if isinstance(state, Mapping) else hasattr(state, key)
    messages = value_in(state, key) if has_key else state if isinstance(state, list) else None
    if not messages:
        raise ValueError(f"No messages found in input state, under '{key}' or as a list.")
    return messages


def tools_condition(state: Any, messages_key: str = "messages") -> Literal["tools", "__end__"]:
    """A router: to "tools" if the last message calls any, and otherwise to END."""
    return "tools" if getattr(_messages(state, messages_key)[-1], "tool_calls", None) else "__end__"


tools_condition.is_instant = True  # type: ignore[attr-defined]
