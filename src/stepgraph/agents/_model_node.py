"""The node that calls the model, through its wrappers."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.tools import BaseTool

from stepgraph.agents.middleware.types import ExtendedModelResponse, ModelRequest, ModelResponse
from stepgraph.agents.structured_output import (
    AutoStrategy,
    ProviderStrategy,
    ResponseFormat,
    Strategy,
    ToolStrategy,
    as_format,
)
from stepgraph.engine.action import NativeNode
from stepgraph.prebuilt._calling import Hook, invoke
from stepgraph.prebuilt._tool_errors import unknown_tool
from stepgraph.prebuilt._turns import give_ids, unanswered
from stepgraph.types import Command

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

Updates = list[dict[str, Any]]


class ModelNode(NativeNode):
    def __init__(
        self,
        *,
        model: Any,
        tools: list[Any],
        system_message: SystemMessage | None,
        response_format: ResponseFormat[Any] | None,
        wrappers: Sequence[Hook],
        runs_any_tool: bool,
        agent_name: str | None,
    ) -> None:
        self.model = model
        self.tools = tools
        self.system_message = system_message
        self.response_format = response_format
        self.wrappers = wrappers
        self.runs_any_tool = runs_any_tool
        """Whether some `wrap_tool_call` could run a tool that the agent was not given."""
        self.agent_name = agent_name
        self.tool_names = {tool.name for tool in tools if isinstance(tool, BaseTool)}
        self.response_tools: set[str] = set()
        """The names under which the model has been offered a structured response."""
        self._usual: tuple[Any, Strategy | None] | None = None
        offered = getattr(response_format, "by_tool", response_format)
        if isinstance(offered, ToolStrategy):
            self._offer(offered)

    async def run_as_node(self, task: Task, state: Any) -> Any:
        for wrapper in self.wrappers:
            wrapper.check(task.driver)
        request: ModelRequest = ModelRequest(
            model=self.model,
            # A wrapper that edits this list must not edit the thread.
            messages=list(state["messages"]),
            system_message=self.system_message,
            tools=list(self.tools),
            response_format=self.response_format,
            state=state,
            runtime=task.runtime,
        )
        response, extras = await self._through(0, task, request)
        update: dict[str, Any] = {"messages": response.result}
        if self.response_format or response.structured_response is not None:
            update["structured_response"] = response.structured_response
        return _in_turn(task, [update, *extras]) if extras else update

    async def _through(
        self, depth: int, task: Task, request: ModelRequest
    ) -> tuple[ModelResponse, Updates]:
        """The response of the wrappers from `depth` inward, and the updates that they add."""
        if depth == len(self.wrappers):
            return await self._call(task, request), []
        extras: Updates = []

        async def handler(request: ModelRequest) -> ModelResponse:
            extras.clear()  # those of a discarded attempt
            response, extras[:] = await self._through(depth + 1, task, request)
            return response

        wrapper = self.wrappers[depth]
        result = await wrapper.wrap(task.driver, request, handler)
        if isinstance(result, ExtendedModelResponse):
            extras += _update_in(result.command, wrapper.name)
            result = result.model_response
        if isinstance(result, ModelResponse):
            return result, extras
        if isinstance(result, AIMessage):
            return ModelResponse([result]), extras
        raise TypeError(
            f"{wrapper.name} returned {type(result).__name__}. Return what handler(request) "
            "gives, an AIMessage or an ExtendedModelResponse."
        )

    async def _call(self, task: Task, request: ModelRequest) -> ModelResponse:
        # Binding converts every tool's schema, so the agent's own request is bound only once.
        if self._is_usual(request):
            model, strategy = self._usual = self._usual or self._bind(request)
        else:
            model, strategy = self._bind(request)
        system = [request.system_message] if request.system_message else []
        message = await invoke(task.driver, model, [*system, *request.messages], task.config)
        if self.agent_name:
            message.name = self.agent_name
        give_ids(message)
        answers, structured = strategy.read(message) if strategy else ([], None)
        if strategy and not (self.tool_names or self.runs_any_tool):  # no other node will answer
            answers += [unknown_tool(c, self.response_tools) for c in unanswered(message, answers)]
        return ModelResponse([message, *answers], structured)

    def _is_usual(self, request: ModelRequest) -> bool:
        return (
            request.model is self.model
            and request.response_format is self.response_format
            and request.tool_choice is None
            and not request.model_settings
            and len(request.tools) == len(self.tools)
            and all(map(operator.is_, request.tools, self.tools))
        )

    def _bind(self, request: ModelRequest) -> tuple[Any, Strategy | None]:
        model, tools, settings = request.model, request.tools, request.model_settings
        self._refuse_unknown(tools)
        strategy = as_format(request.response_format)
        if isinstance(strategy, AutoStrategy):
            strategy = strategy.for_model(model, has_tools=bool(tools))
        choice = {"tool_choice": request.tool_choice}
        if isinstance(strategy, ToolStrategy):
            tools, choice = [*tools, *self._offer(strategy)], {"tool_choice": "any"}
        elif isinstance(strategy, ProviderStrategy):
            settings = {**strategy.to_model_kwargs(), **settings}
        if tools:
            return model.bind_tools(tools, **{**choice, **settings}), strategy
        return model.bind(**settings) if settings else model, strategy

    def _offer(self, strategy: ToolStrategy[Any]) -> list[BaseTool]:
        if taken := self.tool_names & strategy.shapes.keys():
            raise ValueError(f"A tool and the response format are both named '{min(taken)}'.")
        self.response_tools.update(strategy.shapes)
        return strategy.tools

    def _refuse_unknown(self, tools: Sequence[Any]) -> None:
        unknown = {tool.name for tool in tools if isinstance(tool, BaseTool)} - self.tool_names
        if unknown and not self.runs_any_tool:
            raise ValueError(
                f"Middleware added tools that the agent cannot run: {sorted(unknown)}. Give them "
                "to create_agent or the middleware's `tools`, or run them in a wrap_tool_call."
            )


def _update_in(command: Command[Any] | None, wrapper: str) -> Updates:
    if command and (command.goto or command.graph or command.resumes):
        raise NotImplementedError(
            f"{wrapper} returned a Command that does more than update. To steer the agent, "
            "return jump_to from a before_model or after_model hook."
        )
    return [dict(command.update)] if command and command.update else []


def _in_turn(task: Task, updates: Updates) -> list[Command[Any]]:
    """Every write to a reducer, and for any other key the last."""
    keys = task.run.state.keys
    last = {name: update for update in updates for name in update}
    return [
        Command(
            update={n: v for n, v in u.items() if last[n] is u or (n in keys and keys[n].reducer)}
        )
        for u in updates
    ]
