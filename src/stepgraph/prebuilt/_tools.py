"""One tool, ready to be called with a model's arguments."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langchain_core.tools import tool as make_tool
from pydantic import BaseModel, ValidationError
from pydantic.v1 import ValidationError as ValidationErrorV1

from stepgraph.engine.driver import Driver
from stepgraph.prebuilt._calling import invoke, on_thread
from stepgraph.prebuilt._injection import Injections
from stepgraph.prebuilt._tool_errors import ToolInvocationError, is_control_flow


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


class ReadyTool:
    def __init__(self, tool: BaseTool, messages_key: str) -> None:
        self.tool = tool
        self.injections = injections = Injections(tool, messages_key)
        is_plain = type(tool) is StructuredTool and not injections.takes_config
        self._runnable = _PlainTool.over(tool, injections) if is_plain else tool

    async def call(
        self, driver: Driver, call: ToolCall, args: dict[str, Any], config: RunnableConfig
    ) -> Any:
        """Its output. Arguments that do not fit raise `ToolInvocationError`."""
        tool, given = self._runnable, {**call, "args": args, "type": "tool_call"}
        try:
            if driver.is_async and _is_sync(self.tool):  # `ainvoke` would queue for a few threads
                return await on_thread(driver, tool.invoke, given, config)
            return await invoke(driver, tool, given, config)
        except Exception as error:
            shown = self.injections.visible(args)
            if (faults := self._faults(error, args, shown)) is None:
                raise
            raise ToolInvocationError(call["name"], error, shown, faults) from error

    def _faults(self, error: Exception, args: Any, shown: dict[str, Any]) -> list[Any] | None:
        """What was wrong with the model's arguments, if they are the cause of `error`."""
        schema, hidden = self.tool.args_schema, self.injections.hidden
        if isinstance(error, ValidationError | ValidationErrorV1) and not is_control_flow(error):
            faults: list[Any] = [f for f in error.errors() if hidden.isdisjoint(f["loc"][:1])]
            return [{**f, "input": shown} if f.get("input") == args else f for f in faults]
        if isinstance(error, TypeError) and isinstance(schema, dict):
            return _misfits(schema, shown) or None
        if type(error) is ToolException and isinstance(self.tool, Tool) and len(shown) != 1:
            return [{"loc": (), "msg": "The tool takes exactly one argument"}]
        return None


def _misfits(schema: Mapping[str, Any], args: Mapping[str, Any]) -> list[Any]:
    """langchain-core passes on whatever it is given for a tool that has only a JSON Schema."""
    missing = [name for name in schema.get("required", ()) if name not in args]
    unknown = [name for name in args if name not in schema.get("properties", args)]
    return [
        *({"loc": (name,), "msg": "Field required"} for name in missing),
        *({"loc": (name,), "msg": "No such argument"} for name in unknown),
    ]


def _is_sync(tool: BaseTool) -> bool:
    cls = type(tool)
    if cls in (StructuredTool, Tool):
        return not vars(tool)["coroutine"]
    return cls._arun is BaseTool._arun and cls.ainvoke is BaseTool.ainvoke


def _signed(method: Any) -> Any:
    method.__signature__ = inspect.signature(method)
    return method


class _PlainTool(StructuredTool):
    """A view of a function's tool, where the function wants neither a config nor callbacks.

    langchain-core finds that out again on every call, by evaluating signatures and annotations,
    which takes longer than all the rest of the call.
    """

    __slots__ = ("visible",)

    @classmethod
    def over(cls, tool: BaseTool, injections: Injections) -> BaseTool:
        view = object.__new__(cls)
        for slot in BaseModel.__slots__:  # shared, so that it follows any change to the tool
            object.__setattr__(view, slot, getattr(tool, slot))
        object.__setattr__(view, "visible", injections.visible)
        return view

    def _filter_injected_args(self, tool_input: dict[str, Any]) -> Any:
        return self.visible(tool_input)  # type: ignore[attr-defined]

    @_signed
    def _run(self, /, *args, **kwargs):  # type: ignore[no-untyped-def]
        if not self.func:
            raise NotImplementedError(
                f"Tool '{self.name}' is async, so it does not support sync invocation. Use "
                "`ainvoke` or `astream`."
            )
        return self.func(*args, **kwargs)

    @_signed
    async def _arun(self, /, *args, **kwargs):  # type: ignore[no-untyped-def]
        return await self.coroutine(*args, **kwargs)  # type: ignore[misc]
