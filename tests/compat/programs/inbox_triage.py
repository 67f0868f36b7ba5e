"""Dataclass state, nodes as methods, enum routes, a store, a cache and a loop of questions."""

from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import Annotated, Sequence

from langchain_core.messages import AnyMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store, get_stream_writer
from langgraph.graph import END, StateGraph, add_messages
from langgraph.managed import IsLastStep
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, interrupt
from scripted import Scripted, call, show


class Verdict(str, Enum):
    IGNORE = "ignore"
    RESPOND = "respond"


@dataclass
class Mail:
    email: str = ""
    messages: Annotated[Sequence[AnyMessage], add_messages] = field(default_factory=list)


@dataclass
class State(Mail):
    verdict: Verdict = Verdict.IGNORE
    sent: int = 0
    is_last_step: IsLastStep = False


@tool
def send(
    text: str, state: Annotated[State, InjectedState], id: Annotated[str, InjectedToolCallId]
) -> Command:
    """Send a reply."""
    while (answer := interrupt({"draft": text})) != "send":
        get_store().put(("preferences",), "tone", {"last_edit": answer})
        text = answer
    return Command(
        update={"sent": state.sent + 1, "messages": [ToolMessage(text, tool_call_id=id)]}
    )


class Assistant:
    def __init__(self):
        self.model = Scripted(replies=[call("send", text="Yes."), "Sent."])
        builder = StateGraph(State, input_schema=Mail)
        builder.add_node(self.triage, cache_policy=CachePolicy(key_func=lambda s: s.email))
        builder.add_node("draft", partial(self.draft, role="user"))
        builder.add_node("tools", ToolNode([send]))
        builder.set_entry_point("triage").add_edge("tools", "draft")
        routes = {Verdict.IGNORE: END, Verdict.RESPOND: "draft"}
        builder.add_conditional_edges("triage", lambda state: state.verdict, routes)
        builder.add_conditional_edges("draft", self.has_calls, {True: "tools", False: END})
        self.graph = builder.compile(InMemorySaver(), store=InMemoryStore(), cache=InMemoryCache())

    def triage(self, state: State):
        get_stream_writer()("reading")
        return {"verdict": Verdict.RESPOND if "?" in state.email else Verdict.IGNORE}

    def draft(self, state: State, role):
        return {"messages": [self.model.invoke([(role, state.email), *state.messages])]}

    @staticmethod
    def has_calls(state: State):
        return bool(state.messages[-1].tool_calls) and not state.is_last_step


graph = Assistant().graph

if __name__ == "__main__":
    for number in range(2):
        config = {"configurable": {"thread_id": f"spam-{number}"}}
        print(list(graph.stream({"email": "Buy"}, config, stream_mode=["custom", "updates"])))
    config = {"configurable": {"thread_id": "lunch"}}
    for given in (Mail("Lunch?"), Command(resume="Gladly."), Command(resume="send")):
        result = graph.invoke(given, config)
        print([question.value for question in result.get("__interrupt__", ())])
    show(result["messages"])
    print(result["sent"], graph.store.get(("preferences",), "tone").value)
