"""What middleware is: its hooks, its state, and the requests that it is handed."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from inspect import iscoroutinefunction
from typing import Annotated, Any, Generic, Literal, NotRequired, Required, TypeAlias, overload

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, SystemMessage
from langchain_core.tools import BaseTool
from pydantic import Field
from typing_extensions import TypedDict, TypeVar

from stepgraph.agents.structured_output import ResponseFormat
from stepgraph.channels import EphemeralValue
from stepgraph.engine.driver import Driver
from stepgraph.graph.message import add_messages
from stepgraph.prebuilt._calling import Handler, Hook, wrapper_forms
from stepgraph.prebuilt.tool_node import ToolCallRequest, ToolCallWrapper, ToolResult
from stepgraph.runtime import Runtime
from stepgraph.types import Command, TracePolicy

__all__ = [
    "AgentMiddleware", "AgentState", "ContextT", "ExtendedModelResponse", "InputAgentState",
    "JumpTo", "ModelCallResult", "ModelRequest", "ModelResponse", "OmitFromInput",
    "OmitFromOutput", "OmitFromSchema", "OutputAgentState", "PrivateStateAttr", "ResponseT",
    "StateT", "ToolCallRequest", "ToolCallWrapper", "after_agent", "after_model", "before_agent",
    "before_model", "dynamic_prompt", "hook_config", "wrap_model_call", "wrap_tool_call",
]  # fmt: skip

StateT = TypeVar("StateT", default=Any)
ContextT = TypeVar("ContextT", default=Any)
ResponseT = TypeVar("ResponseT", default=Any)
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

JumpTo: TypeAlias = Literal["tools", "model", "end"]
Update: TypeAlias = dict[str, Any] | Command[Any] | None


@dataclass(frozen=True)
class OmitFromSchema:
    """In a state key's `Annotated`: keeps it out of the agent's input, its output or both."""

    input: bool = True
    output: bool = True


OmitFromInput = OmitFromSchema(input=True, output=False)
OmitFromOutput = OmitFromSchema(input=False, output=True)
PrivateStateAttr = OmitFromSchema(input=True, output=True)


class AgentState(TypedDict, Generic[ResponseT]):
    """Every agent's state. Subclass it to add keys."""

    messages: Required[Annotated[list[AnyMessage], add_messages]]
    jump_to: NotRequired[Annotated[JumpTo | None, EphemeralValue, PrivateStateAttr]]
    structured_response: NotRequired[Annotated[ResponseT, OmitFromInput]]


# `as_tool` validates its input, and `AnyMessage` raises on a dict with a role and no type.
_Given = Annotated[dict[str, Any] | AnyMessage, Field(union_mode="left_to_right")]


class InputAgentState(TypedDict):
    messages: Required[Annotated[list[_Given], add_messages]]


class OutputAgentState(TypedDict, Generic[ResponseT]):
    messages: Required[Annotated[list[AnyMessage], add_messages]]
    structured_response: NotRequired[ResponseT]


@dataclass(init=False)
class ModelRequest(Generic[ContextT]):
    """One call on its way to the model. `messages` does not hold the system message."""

    model: BaseChatModel
    messages: list[AnyMessage]
    system_message: SystemMessage | None
    tool_choice: Any
    tools: list[BaseTool | dict[str, Any]]
    response_format: ResponseFormat[Any] | None
    state: Any
    runtime: Runtime[ContextT]
    model_settings: dict[str, Any]

    def __init__(
        self,
        *,
        model: BaseChatModel,
        messages: list[AnyMessage],
        system_message: SystemMessage | None = None,
        system_prompt: str | None = None,
        tool_choice: Any = None,
        tools: list[BaseTool | dict[str, Any]] | None = None,
        response_format: ResponseFormat[Any] | None = None,
        state: Any = None,
        runtime: Runtime[ContextT] | None = None,
        model_settings: dict[str, Any] | None = None,
    ) -> None:
        if system_prompt is not None and system_message is not None:
            raise ValueError("Cannot specify both system_prompt and system_message")
        self.model = model
        self.messages = messages
        self.system_message = as_system_message(system_message or system_prompt)
        self.tool_choice = tool_choice
        self.tools = tools or []
        self.response_format = response_format
        self.state = {"messages": []} if state is None else state
        self.runtime = runtime or Runtime()
        self.model_settings = model_settings or {}

    @property
    def system_prompt(self) -> str | None:
        return None if self.system_message is None else str(self.system_message.text)

    @system_prompt.setter
    def system_prompt(self, text: str | None) -> None:
        self.system_message = as_system_message(text)

    def override(self, **overrides: Any) -> "ModelRequest[ContextT]":
        """A copy with some fields replaced."""
        if "system_prompt" in overrides:
            overrides.setdefault("system_message", None)
        return replace(self, **overrides)


def as_system_message(prompt: str | SystemMessage | None) -> SystemMessage | None:
    return SystemMessage(prompt) if isinstance(prompt, str) else prompt


@dataclass
class ModelResponse(Generic[ResponseT]):
    """The model's message, followed by the answer to its structured-output call if it made one."""

    result: list[BaseMessage]
    structured_response: ResponseT | None = None


@dataclass
class ExtendedModelResponse(Generic[ResponseT]):
    """A response, and a `Command` whose update is written after it."""

    model_response: ModelResponse[ResponseT]
    command: Command[Any] | None = None


ModelCallResult: TypeAlias = ModelResponse[ResponseT] | AIMessage | ExtendedModelResponse[ResponseT]


class AgentMiddleware(Generic[StateT, ContextT, ResponseT]):
    """Override the hooks that you need, each in its sync form, its async form or both.

    `before_*` hooks run in the order of the middleware list and `after_*` hooks in reverse; each
    is a node, and may return an update. The first middleware's wrappers are the outermost.
    """

    state_schema: Any = AgentState
    tools: Sequence[BaseTool] = ()
    trace_policy: TracePolicy | None = None

    @property
    def name(self) -> str:
        return type(self).__name__

    def before_agent(self, state: StateT, runtime: Runtime[ContextT]) -> Update:
        """Runs once, at the start of a run."""

    def before_model(self, state: StateT, runtime: Runtime[ContextT]) -> Update:
        """Runs before each model call."""

    def after_model(self, state: StateT, runtime: Runtime[ContextT]) -> Update:
        """Runs after each model call, and before its tools."""

    def after_agent(self, state: StateT, runtime: Runtime[ContextT]) -> Update:
        """Runs once, at the end of a run."""

    def wrap_model_call(
        self,
        request: ModelRequest[ContextT],
        handler: Callable[[ModelRequest[ContextT]], ModelResponse[ResponseT]],
    ) -> ModelCallResult[ResponseT]:
        """Surrounds each model call. It may call `handler` once, many times or not at all."""
        return handler(request)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        """Surrounds each tool call. It may call `handler` once, many times or not at all."""
        return handler(request)

    async def abefore_agent(self, state: StateT, runtime: Runtime[ContextT]) -> Update: ...

    async def abefore_model(self, state: StateT, runtime: Runtime[ContextT]) -> Update: ...

    async def aafter_model(self, state: StateT, runtime: Runtime[ContextT]) -> Update: ...

    async def aafter_agent(self, state: StateT, runtime: Runtime[ContextT]) -> Update: ...

    async def awrap_model_call(
        self,
        request: ModelRequest[ContextT],
        handler: Callable[[ModelRequest[ContextT]], Awaitable[ModelResponse[ResponseT]]],
    ) -> ModelCallResult[ResponseT]:
        return await handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        return await handler(request)


def hook_config(*, can_jump_to: Sequence[JumpTo] | None = None) -> Callable[[FunctionT], FunctionT]:
    """Declare where a hook may send the agent, by returning `{"jump_to": ...}`."""

    def declare(function: FunctionT) -> FunctionT:
        if can_jump_to is not None:
            vars(function)["__can_jump_to__"] = can_jump_to
        return function

    return declare


class _Decorator:
    """Makes middleware of one function, sync or async. Use it bare, or with options."""

    def __init__(self, hook: str) -> None:
        self.hook = hook

    @overload
    def __call__(self, func: Callable[..., Any], **options: Any) -> AgentMiddleware: ...
    @overload
    def __call__(self, **options: Any) -> Callable[[Callable[..., Any]], AgentMiddleware]: ...
    def __call__(self, func: Any = None, **options: Any) -> Any:
        return partial(self._make, **options) if func is None else self._make(func, **options)

    def _make(
        self,
        func: Callable[..., Any],
        *,
        state_schema: Any = AgentState,
        tools: Sequence[BaseTool] | None = None,
        can_jump_to: Sequence[JumpTo] | None = None,
        name: str | None = None,
    ) -> AgentMiddleware:
        hook = f"a{self.hook}" if iscoroutinefunction(func) else self.hook
        members = {
            hook: staticmethod(hook_config(can_jump_to=can_jump_to)(func)),
            "state_schema": state_schema or AgentState,
            "tools": tools or (),
        }
        return _middleware_of(func, name, members)


before_agent = _Decorator("before_agent")
before_model = _Decorator("before_model")
after_model = _Decorator("after_model")
after_agent = _Decorator("after_agent")
wrap_model_call = _Decorator("wrap_model_call")
wrap_tool_call = _Decorator("wrap_tool_call")


@overload
def dynamic_prompt(func: Callable[..., Any]) -> AgentMiddleware: ...
@overload
def dynamic_prompt() -> Callable[[Callable[..., Any]], AgentMiddleware]: ...
def dynamic_prompt(func: Any = None) -> Any:
    """Make middleware of a function from a `ModelRequest` to its system prompt."""
    if func is None:
        return dynamic_prompt
    prompt = Hook.of("dynamic_prompt", func)

    async def with_prompt(_: Any, driver: Driver, request: ModelRequest, handler: Handler) -> Any:
        return await handler(request.override(system_message=await prompt.call(driver, request)))

    names = ("wrap_model_call", "awrap_model_call")
    return _middleware_of(func, None, dict(zip(names, wrapper_forms(with_prompt), strict=True)))


def _middleware_of(func: Any, name: str | None, members: dict[str, Any]) -> AgentMiddleware:
    name = name or getattr(func, "__name__", type(func).__name__)
    cls = type(str(name), (AgentMiddleware,), {**members, "__doc__": func.__doc__})
    return cls()  # type: ignore[no-any-return]
