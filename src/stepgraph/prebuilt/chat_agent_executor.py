"""`create_react_agent`: a model and its tools in a loop. New code wants `stepgraph.agents`."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, TypeAlias

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, SystemMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from pydantic import BaseModel, create_model
from typing_extensions import TypedDict

from stepgraph.checkpoint.codec import register_annotation
from stepgraph.constants import END, START
from stepgraph.engine.action import Action, NativeNode
from stepgraph.engine.task import Task
from stepgraph.graph.message import add_messages
from stepgraph.graph.state import CompiledStateGraph, StateGraph
from stepgraph.managed import RemainingSteps
from stepgraph.prebuilt._calling import call_action, invoke, taking_runtime
from stepgraph.prebuilt._injection import value_in
from stepgraph.prebuilt._models import bare_model, chat_model, needs_tools_bound
from stepgraph.prebuilt._turns import dispatch, give_ids, last_turn, unanswered
from stepgraph.prebuilt.tool_node import ToolNode
from stepgraph.rules import Allow
from stepgraph.schema.fields import fields_of
from stepgraph.schema.hints import is_model
from stepgraph.types import Checkpointer

if TYPE_CHECKING:
    from stepgraph.store.base import BaseStore

StructuredResponse: TypeAlias = dict[str, Any] | BaseModel
StructuredResponseSchema: TypeAlias = dict[str, Any] | type[Any]
StateSchemaType: TypeAlias = type[Any]
Prompt: TypeAlias = SystemMessage | str | Callable[..., Any] | Runnable[Any, Any]

_RESPOND = "generate_structured_response"
_MODEL_INPUT = "llm_input_messages"


class AgentState(TypedDict):
    messages: Annotated[Sequence[BaseMessage], add_messages]
    remaining_steps: NotRequired[RemainingSteps]


class AgentStatePydantic(BaseModel):
    messages: Annotated[Sequence[BaseMessage], add_messages]
    remaining_steps: RemainingSteps = 25


class AgentStateWithStructuredResponse(AgentState):
    structured_response: StructuredResponse


class AgentStateWithStructuredResponsePydantic(AgentStatePydantic):
    structured_response: StructuredResponse | None = None


def create_react_agent(
    model: Any,
    tools: Sequence[BaseTool | Callable[..., Any] | dict[str, Any]] | ToolNode,
    *,
    prompt: Prompt | None = None,
    response_format: StructuredResponseSchema | tuple[str, StructuredResponseSchema] | None = None,
    pre_model_hook: Any = None,
    post_model_hook: Any = None,
    state_schema: StateSchemaType | None = None,
    context_schema: type[Any] | None = None,
    checkpointer: Checkpointer = None,
    store: "BaseStore | None" = None,
    interrupt_before: Sequence[str] | None = None,
    interrupt_after: Sequence[str] | None = None,
    debug: bool = False,
    version: Literal["v1", "v2"] = "v2",
    name: str | None = None,
    allow: Allow = (),
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A graph that calls `model`, then the tools that it asks for, until it asks for none.

    `model` is a chat model, a "provider:name" string, or a function of (state, runtime) that
    returns a model with its tools bound. `prompt` is a system message, or a function or Runnable
    from the state to the model's input. The hooks are nodes before and after the model; the first
    may return `llm_input_messages`, which the model sees in place of the conversation.
    `response_format` costs one more model call, at the end.

    With `version="v2"` each tool call is a task. With "v1" a turn's calls are one task, so all of
    them run again after a pause.
    """
    if version not in ("v1", "v2"):
        raise ValueError(f"Invalid version {version}. Supported versions are 'v1' and 'v2'.")
    schema = _state_schema(state_schema, responds=response_format is not None)
    tool_node, built_in = _split(tools)
    if version == "v1":
        tool_node = copy.copy(tool_node)
        tool_node.keeps_finished_calls = False
    own = list(tool_node.tools_by_name.values())
    models = _Models(model, own, built_in)
    direct = {tool.name for tool in own if tool.return_direct}

    builder: StateGraph[Any, Any, Any, Any] = StateGraph(schema, context_schema)
    entry = "pre_model_hook" if pre_model_hook else "agent"
    last = "post_model_hook" if post_model_hook else "agent"
    done = END if response_format is None else _RESPOND
    seen_by_model = _with_model_input(schema) if pre_model_hook else None
    builder.add_node("agent", _CallModel(models, prompt, name), input_schema=seen_by_model)
    builder.add_edge(START, entry)
    if own:
        builder.add_node("tools", tool_node)
    if pre_model_hook:
        builder.add_node(entry, pre_model_hook).add_edge(entry, "agent")
    if post_model_hook:
        builder.add_node(last, post_model_hook).add_edge("agent", last)
    if response_format is not None:
        builder.add_node(done, _Respond(models, response_format)).add_edge(done, END)
    if own:
        router = _AfterModel(entry if post_model_hook else done, done, as_one_task=version == "v1")
        builder.add_conditional_edges(
            last, router, ["tools", done, *[entry] * bool(post_model_hook)]
        )
        # A router even where an edge would do, so that a tool's Command may add a goto.
        ends = [entry, END] if direct else [entry]
        builder.add_conditional_edges("tools", _AfterTools(entry, direct), ends)
    else:
        builder.add_edge(last, done)
    return builder.compile(
        checkpointer,
        store=store,
        interrupt_before=interrupt_before,
        interrupt_after=interrupt_after,
        debug=debug,
        name=name,
        allow=allow,
    )


def _state_schema(given: Any, *, responds: bool) -> Any:
    if given is None:
        return AgentStateWithStructuredResponse if responds else AgentState
    needed = {"messages", "remaining_steps", *["structured_response"] * responds}
    if missing := needed - set(fields_of(given)):
        raise ValueError(f"Missing required key(s) {missing} in state_schema")
    return given


def _with_model_input(schema: Any) -> Any:
    if is_model(schema):
        extra: Any = {_MODEL_INPUT: (list[Any] | None, None)}
        return create_model("ModelInput", __base__=schema, **extra)
    keys = {name: field.annotation for name, field in fields_of(schema).items()}
    make: Any = TypedDict
    return make("ModelInput", {**keys, _MODEL_INPUT: Sequence[AnyMessage]}, total=False)


def _split(tools: Sequence[Any] | ToolNode) -> tuple[ToolNode, list[dict[str, Any]]]:
    """The tools that run here, and those that the provider runs."""
    if isinstance(tools, ToolNode):
        return tools, []
    built_in = [tool for tool in tools if isinstance(tool, dict)]
    return ToolNode([tool for tool in tools if not isinstance(tool, dict)]), built_in


class _Models:
    """The agent's model, or the function that chooses one for each call."""

    def __init__(self, model: Any, tools: Sequence[BaseTool], built_in: Sequence[Any]) -> None:
        self.chooser: Action | None = None
        if callable(model) and not isinstance(model, Runnable):
            self.chooser = taking_runtime(model)
            return
        self.fixed = chat_model(model)
        if needs_tools_bound(self.fixed, tools, len(built_in)) and (tools or built_in):
            self.fixed = self.fixed.bind_tools([*tools, *built_in])

    async def choose(self, task: Task, state: Any) -> Any:
        return await call_action(self.chooser, task, state) if self.chooser else self.fixed


class _CallModel(NativeNode):
    def __init__(self, models: _Models, prompt: Prompt | None, agent_name: str | None) -> None:
        self.models = models
        self.agent_name = agent_name
        prompt = SystemMessage(prompt) if isinstance(prompt, str) else prompt
        self.system = [prompt] if isinstance(prompt, SystemMessage) else []
        self.prompt = None if prompt is None or self.system else Action(prompt)

    async def run_as_node(self, task: Task, state: Any) -> Any:
        fields = state if isinstance(state, dict) else vars(state)
        messages = fields.get(_MODEL_INPUT) or fields.get("messages")
        if messages is None:
            raise ValueError("Expected input to call_model to have 'messages' key.")
        _refuse_unanswered_calls(messages)
        fields["messages"] = messages  # `state` is this task's own view
        model = await self.models.choose(task, state)
        input = (
            await call_action(self.prompt, task, state)
            if self.prompt
            else [*self.system, *messages]
        )
        if self.prompt and isinstance(input, Runnable):  # as `message + messages` is
            input = await invoke(task.driver, input, state, task.config)
        response = await invoke(task.driver, model, input, task.config)
        response.name = self.agent_name
        give_ids(response)
        if self._is_out_of_steps(fields.get("remaining_steps"), response):
            response = AIMessage("Sorry, need more steps to process this request.", id=response.id)
        return {"messages": [response]}

    def _is_out_of_steps(self, remaining: int | None, response: Any) -> bool:
        return remaining is not None and remaining < 2 and bool(getattr(response, "tool_calls", ()))


def _refuse_unanswered_calls(messages: Sequence[Any]) -> None:
    """Providers reject such a history, in words that do not say how it came about."""
    fields = [vars(message) for message in messages if hasattr(message, "type")]
    answered = {message.get("tool_call_id") for message in fields}
    calls = (call for message in fields for call in message.get("tool_calls", ()))
    if names := [call["name"] for call in calls if call["id"] not in answered]:
        raise ValueError(
            "Found AIMessages with tool_calls that do not have a corresponding ToolMessage: calls "
            f"to {names[:3]}. If the thread was paused, resume it before sending a new message."
        )


class _Respond(NativeNode):
    def __init__(self, models: _Models, response_format: Any) -> None:
        self.models = models
        *prompt, self.schema = (
            response_format if type(response_format) is tuple else [response_format]
        )
        self.system = list(map(SystemMessage, prompt))
        register_annotation(self.schema)  # so that a new process can load its threads

    async def run_as_node(self, task: Task, state: Any) -> Any:
        model = bare_model(await self.models.choose(task, state))
        messages = [*self.system, *value_in(state, "messages")]
        structured = model.with_structured_output(self.schema)
        return {"structured_response": await invoke(task.driver, structured, messages, task.config)}


class _AfterModel(NativeNode):
    name = "after_model"

    def __init__(self, again: str, done: str, *, as_one_task: bool) -> None:
        self.again = again
        self.done = done
        self.as_one_task = as_one_task

    async def run_as_node(self, task: Task, state: Any) -> Any:
        messages = value_in(state, "messages")
        asked, answers = last_turn(messages)
        if self.again != self.done:  # a hook may have put its answers anywhere
            answers = [message for message in messages if message.type == "tool"]
        if asked and (calls := unanswered(asked, answers)):
            return "tools" if self.as_one_task and not answers else dispatch(calls)
        return self.again if answers and answers[-1] is messages[-1] else self.done


class _AfterTools(NativeNode):
    name = "after_tools"

    def __init__(self, again: str, direct: set[str]) -> None:
        self.again = again
        self.direct = direct

    async def run_as_node(self, task: Task, state: Any) -> str:
        asked = last_turn(value_in(state, "messages"))[0] if self.direct else None
        returns = asked and any(call["name"] in self.direct for call in asked.tool_calls)
        return END if returns else self.again
