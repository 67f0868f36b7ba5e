"""Retrying a tool call that fails."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool

from stepgraph.agents.middleware._retry import Retrying
from stepgraph.engine.driver import Driver
from stepgraph.prebuilt._calling import Handler, wrapper_forms
from stepgraph.prebuilt._tool_outputs import error_message
from stepgraph.prebuilt.tool_node import ToolCallRequest


class ToolRetryMiddleware(Retrying):
    """Retries `tools`, or every tool. Its other options are `ModelRetryMiddleware`'s."""

    def __init__(self, *, tools: Sequence[BaseTool | str] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.only = None if tools is None else {getattr(tool, "name", tool) for tool in tools}

    async def _wrap(self, driver: Driver, request: ToolCallRequest, handler: Handler) -> Any:
        if self.only is not None and request.tool_call["name"] not in self.only:
            return await handler(request)
        return await self.with_retries(driver, request, handler)

    wrap_tool_call, awrap_tool_call = wrapper_forms(_wrap)

    def _wording(self, request: ToolCallRequest, how: str) -> str:
        return f"Tool '{request.tool_call['name']}' failed {how}. Please try again."

    def _report(self, request: ToolCallRequest, text: str) -> ToolMessage:
        return error_message(request.tool_call, text)
