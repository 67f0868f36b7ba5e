"""`ToolNode`: runs the tool calls of a model's message, side by side."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from inspect import iscoroutinefunction
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.tools import tool as make_tool
from pydantic import ValidationError
from typing_extensions import TypedDict

from stepgraph._current import CURRENT_TASK
from stepgraph.constants import CONF
from stepgraph.engine import configs
from stepgraph.engine.action import NativeNode
from stepgraph.engine.calls import run_branches
from stepgraph.engine.crew import Crew, Job
from stepgraph.engine.driver import THREADS, Driver, asyncio_driver, complete, within
from stepgraph.prebuilt._calling import Hook, invoke, on_thread
from stepgraph.prebuilt._injection import (
    InjectedState,
    InjectedStore,
    Injections,
    ToolRuntime,
    tool_runtime,
    value_in,
)
from stepgraph.prebuilt._tool_errors import (
    INVALID_TOOL_NAME_ERROR_TEMPLATE,
    TOOL_CALL_ERROR_TEMPLATE,
    TOOL_INVOCATION_ERROR_TEMPLATE,
    UNREADABLE_CALL,
    ErrorHandling,
    ErrorPolicy,
    ToolInvocationError,
    is_control_flow,
    report_bad_arguments,
)
from stepgraph.prebuilt._tool_outputs import checked, combine, error_message, msg_content_output
from stepgraph.prebuilt._turns import last_turn
from stepgraph.runtime import Runtime
from stepgraph.types import Command

if TYPE_CHECKING:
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
        self._injections = {n: Injections(tool, messages_key) for n, tool in self._tools.items()}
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
            f"{place}:{call['name']}:{call['id']}": partial(self._answer, batch, call)
            for place, call in enumerate(batch.calls)
        }
        if task:
            results = await run_branches(task, branches, batch.driver, self.keeps_finished_calls)
        else:
            results = await _side_by_side(batch, [partial(b, None) for b in branches.values()])
        return combine(results, batch.key)

    async def _answer(self, batch: _Batch, call: ToolCall, task: Task | None) -> Any:
        if call.get("type", "tool_call") != "tool_call":
            return error_message(call, UNREADABLE_CALL)
        runtime = self._runtime(batch, call, task)
        request = ToolCallRequest(call, self._tools.get(call["name"]), batch.state, runtime)
        handler: Any = partial(self._execute, batch, runtime.config)
        if not self._wrappers:
            return await handler(request)
        for wrapper in reversed(self._wrappers):
            handler = partial(wrapper.wrap, batch.driver, handler=handler)
        try:
            result = await handler(request)
        except Exception as error:
            if not self._errors.catches(error):
                raise
            return error_message(call, self._errors.describe(error))
        if result is None and task:  # or the reducer would fail, far from the cause
            raise TypeError(
                f"wrap_tool_call returned None for tool '{call['name']}'. Return what "
                "handler(request) gives, a ToolMessage or a Command."
            )
        return result

    def _runtime(self, batch: _Batch, call: ToolCall, task: Task | None) -> ToolRuntime:
        config: Any = batch.config
        if config is None:
            assert task
            config, runtime = task.config, task.runtime
        else:
            runtime = config[CONF].get(_GIVEN_RUNTIME) or (task.runtime if task else Runtime())
            config = {**config, CONF: {**config[CONF], **({configs.TASK: task} if task else {})}}
        config = {**config, "metadata": {**config["metadata"], "lc_tool_call_id": call["id"]}}
        if self.tags:
            config["tags"] = [*config["tags"], *self.tags]
        return tool_runtime(runtime, batch.state, config, call, list(self._tools.values()))

    async def _execute(
        self, batch: _Batch, config: RunnableConfig, request: ToolCallRequest
    ) -> Any:
        call, tool = request.tool_call, request.tool
        if tool is None:
            text = INVALID_TOOL_NAME_ERROR_TEMPLATE.format(
                requested_tool=call["name"], available_tools=", ".join(self._tools)
            )
            return error_message(call, text)
        injections = self._injections.get(tool.name)
        if injections is None or injections.tool is not tool:  # a wrapper brought its own
            injections = Injections(tool, self._messages_key)
        args = injections.arguments(call["args"], request.runtime)
        try:
            output = await _call_tool(batch.driver, injections, call, args, config)
            return checked(output, call, batch.key)
        except Exception as error:
            if not self._errors.catches(error):
                raise
            return error_message(call, self._errors.describe(error))


async def _call_tool(
    driver: Driver, injections: Injections, call: ToolCall, args: Any, config: RunnableConfig
) -> Any:
    tool, given = injections.tool, {**call, "args": args, "type": "tool_call"}
    try:
        if driver.is_async and _is_sync(tool):  # `ainvoke` would queue for the loop's few threads
            return await on_thread(driver, tool.invoke, given, config)
        return await invoke(driver, tool, given, config)
    except ValidationError as error:
        if is_control_flow(error):
            raise
        faults = [f for f in error.errors() if injections.hidden.isdisjoint(f["loc"][:1])]
        for fault in faults:
            if fault["input"] == args:
                fault["input"] = injections.visible(args)
        raise ToolInvocationError(call["name"], error, injections.visible(args), faults) from error


def _is_sync(tool: BaseTool) -> bool:
    cls = type(tool)
    if cls in (StructuredTool, Tool):
        return not vars(tool)["coroutine"]
    return cls._arun is BaseTool._arun and cls.ainvoke is BaseTool.ainvoke


class _Call(Job):
    """A call outside any graph, where there is no task to branch from."""

    value: Any = None

    def __init__(self, start: Callable[[], Awaitable[Any]]) -> None:
        self.start = start
        self.error, self.finished = None, False
        self.variables = copy_context()

    async def run(self) -> None:
        self.value = await within(self.variables, self.start())


async def _side_by_side(batch: _Batch, starts: Sequence[Callable[[], Awaitable[Any]]]) -> list[Any]:
    calls = list(map(_Call, starts))
    limit = batch.config.get("max_concurrency") if batch.config else None
    await Crew(batch.driver, calls, _Call.run, limit).run()
    return [call.value for call in calls]


def by_name(tools: Sequence[BaseTool | Callable[..., Any]]) -> dict[str, BaseTool]:
    """Make tools of plain functions, and refuse two with one name."""
    named: dict[str, BaseTool] = {}
    for given in tools:
        if not (isinstance(given, BaseTool) or callable(given)):
            raise TypeError(f"A tool must be a function or a BaseTool, not {type(given).__name__}.")
        tool = given if isinstance(given, BaseTool) else make_tool(given)
        if named.setdefault(tool.name, tool) is not tool:
            raise ValueError(
                f"Two tools are named '{tool.name}', so a model could call only one of them. "
                "Rename one: @tool('other_name')."
            )
    return named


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
