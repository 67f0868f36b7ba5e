"""`create_agent`: lays out a model, its tools and its middleware as an ordinary graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

from stepgraph.agents._hooks import HookNode, check_middleware, hooks_of
from stepgraph.agents._model_node import ModelNode
from stepgraph.agents._routing import AfterHook, AfterModel, AfterTools, Loop
from stepgraph.agents._schemas import merge_schemas
from stepgraph.agents.middleware.types import AgentMiddleware, AgentState, JumpTo, as_system_message
from stepgraph.agents.structured_output import as_format
from stepgraph.checkpoint.codec import register_annotation
from stepgraph.constants import END, START
from stepgraph.graph.state import CompiledStateGraph, StateGraph
from stepgraph.prebuilt._models import chat_model
from stepgraph.prebuilt.tool_node import ToolNode

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import SystemMessage
    from langchain_core.tools import BaseTool

    from stepgraph.cache.base import BaseCache
    from stepgraph.rules import Allow
    from stepgraph.store.base import BaseStore
    from stepgraph.types import Checkpointer

_Builder = StateGraph[Any, Any, Any, Any]


def create_agent(
    model: str | BaseChatModel,
    tools: Sequence[BaseTool | Callable[..., Any] | dict[str, Any]] | None = None,
    *,
    system_prompt: str | SystemMessage | None = None,
    middleware: Sequence[AgentMiddleware[Any, Any, Any]] = (),
    response_format: Any = None,
    state_schema: type[Any] | None = None,
    context_schema: type[Any] | None = None,
    checkpointer: Checkpointer = None,
    store: BaseStore | None = None,
    interrupt_before: Sequence[str] | None = None,
    interrupt_after: Sequence[str] | None = None,
    debug: bool = False,
    name: str | None = None,
    cache: BaseCache[Any] | None = None,
    allow: Allow = (),
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A graph that calls `model`, then the tools that it asks for, until it asks for none.

    `model` is a chat model or a "provider:name" string. A dict among `tools` is one that the
    provider runs. With `response_format`, a schema or a strategy, the result has a
    `structured_response`. `state_schema` extends `AgentState`. The other arguments are those of
    `StateGraph` and `compile`.
    """
    check_middleware(middleware)
    if isinstance(tools, ToolNode):
        raise TypeError("create_agent takes a list of tools. To handle errors, add middleware.")
    given = [*(tool for one in middleware for tool in one.tools), *(tools or ())]
    tool_wrappers = [hook for _, hook in hooks_of(middleware, "wrap_tool_call")]
    tool_node = ToolNode([t for t in given if not isinstance(t, dict)]).wrapped_in(tool_wrappers)
    own = list(tool_node.tools_by_name.values())
    response_format = as_format(response_format)
    if response_format:
        register_annotation(response_format.schema)  # so that a new process can load its threads
    model_node = ModelNode(
        model=chat_model(model),
        tools=[*own, *(tool for tool in given if isinstance(tool, dict))],
        system_message=as_system_message(system_prompt),
        response_format=response_format,
        wrappers=[hook for _, hook in hooks_of(middleware, "wrap_model_call")],
        runs_any_tool=bool(tool_wrappers),
        agent_name=name,
    )
    schemas = merge_schemas([*(one.state_schema for one in middleware), state_schema or AgentState])
    builder: _Builder = StateGraph(
        schemas.state, context_schema, input_schema=schemas.input, output_schema=schemas.output
    )
    _lay_out(builder, middleware, model_node, tool_node if own or tool_wrappers else None)
    agent = builder.compile(
        checkpointer,
        cache=cache,
        store=store,
        interrupt_before=interrupt_before,
        interrupt_after=interrupt_after,
        debug=debug,
        name=name,
        allow=allow,
    )
    labels = {"ls_integration": "langchain_create_agent"}  # by which LangSmith knows an agent
    return agent.with_config(metadata={**labels, "lc_agent_name": name} if name else labels)


def _lay_out(
    builder: _Builder,
    middleware: Sequence[AgentMiddleware],
    model: ModelNode,
    tools: ToolNode | None,
) -> None:
    builder.add_node("model", model)
    if tools:
        builder.add_node("tools", tools)
    opening = _add_hooks(builder, middleware, "before_agent")
    before = _add_hooks(builder, middleware, "before_model")
    after = _add_hooks(builder, middleware[::-1], "after_model")
    closing = _add_hooks(builder, middleware[::-1], "after_agent")
    own = tools.tools_by_name if tools else {}
    loop = Loop(
        entry=_first(before, "model"),
        exit=_first(closing, END),
        has_tools=tools is not None,
        direct_tools={name for name, tool in own.items() if tool.return_direct},
        response_tools=model.response_tools,
    )

    builder.add_edge(START, _first(opening, loop.entry))
    _chain(builder, loop, [*opening, *before], "model")
    _chain(builder, replace(loop, exit=END), closing, END)
    last = "model"
    if after:
        builder.add_edge("model", after[0].name)
        _chain(builder, loop, after[:-1], last := after[-1].name)

    responds = model.response_format is not None
    if tools or responds or (after and after[-1].jumps):
        may_repeat = bool(after or model.wrappers) or responds
        router = AfterModel(loop, may_repeat=may_repeat, must_respond=responds and not tools)
        builder.add_conditional_edges(last, router, router.ends)
        if after:  # all three of its ways out are there, declared or not
            after[-1].jumps = get_args(JumpTo)
    else:
        builder.add_edge(last, loop.exit)
    if tools:
        # A router even where an edge would do, so that a tool's Command may add a goto.
        onward = AfterTools(loop)
        builder.add_conditional_edges("tools", onward, onward.ends)


def _add_hooks(
    builder: _Builder, middleware: Sequence[AgentMiddleware], kind: str
) -> list[HookNode]:
    nodes = [HookNode(*found) for found in hooks_of(middleware, kind)]
    for node in nodes:
        builder.add_node(node.name, node, trace_policy=node.trace_policy)
    return nodes


def _first(nodes: Sequence[HookNode], otherwise: str) -> str:
    return nodes[0].name if nodes else otherwise


def _chain(builder: _Builder, loop: Loop, nodes: Sequence[HookNode], end: str) -> None:
    for place, node in enumerate(nodes):
        following = _first(nodes[place + 1 :], end)
        if node.jumps:
            router = AfterHook(loop, node.jumps, following)
            builder.add_conditional_edges(node.name, router, router.ends)
        else:
            builder.add_edge(node.name, following)
