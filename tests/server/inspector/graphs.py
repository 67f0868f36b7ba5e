"""The graphs that the inspector's tests serve."""

import operator
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from typing_extensions import TypedDict

from stepgraph import END, START, StateGraph, interrupt
from stepgraph.agents import create_agent
from stepgraph.agents.middleware import HumanInTheLoopMiddleware
from stepgraph.config import get_stream_writer
from stepgraph.func import entrypoint
from stepgraph.graph import MessagesState

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'


def wait_for(file):
    while not Path(file).exists():
        time.sleep(0.01)


def chain(state, *nodes, **schemas):
    builder = StateGraph(state, **schemas).add_sequence(nodes)
    return builder.add_edge(START, next(iter(builder.nodes))).compile()


class Halting(BaseChatModel):
    """Says two words, and the rest once the file that it was sent exists."""

    _llm_type = "halting"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        raise NotImplementedError

    def _stream(self, messages, stop=None, run_manager=None, **options):
        for word in ("One ", "moment", None, ", done."):
            if word:
                yield ChatGenerationChunk(message=AIMessageChunk(word))
            else:
                wait_for(messages[-1].content)


def speak(state):
    return {"messages": [Halting().invoke(state["messages"])]}


chat = chain(MessagesState, speak)


class Mailer(BaseChatModel):
    _llm_type = "mailer"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        call = {"name": "send_mail", "args": {"to": "sales"}, "id": f"call-{len(messages)}"}
        said = (
            AIMessage("", tool_calls=[call]) if messages[-1].type == "human" else AIMessage("Ok.")
        )
        return ChatResult(generations=[ChatGeneration(message=said)])


def send_mail(to: str) -> str:
    """Send a mail."""
    return f"Sent to {to}"


agent = create_agent(
    Mailer(), [send_mail], middleware=[HumanInTheLoopMiddleware({"send_mail": True})]
)


class Count(TypedDict):
    until: int
    seen: Annotated[list[Any], operator.add]


def count(state):
    return {"seen": [{"n": len(state["seen"])}]}


counter = (
    StateGraph(Count)
    .add_node(count)
    .add_edge(START, "count")
    .add_conditional_edges(
        "count", lambda s: len(s["seen"]) < s["until"], {True: "count", False: END}
    )
    .compile()
)


class Text(TypedDict):
    text: str
    held: dict[str, Any]


def echo(state):
    get_stream_writer()(state["text"])
    return {"held": {state["text"]: [state["text"]]}}


def ask_then_fail(state):
    raise ValueError(interrupt(state["text"]))


markup = chain(Text, ("<b>echo</b>", echo), ask_then_fail)


def prepare(state):
    return {"held": {"prepared": True}}


def hold(state):
    wait_for(state["text"])
    return {"held": {"released": True}}


def constructor(state):
    return {"text": "finished"}


nested = chain(Text, ("inner", chain(Text, prepare, hold)), constructor)


class Address(TypedDict):
    city: str


class Order(TypedDict):
    item: Literal["tea", "rice"]
    serial: int
    gift: bool
    address: Address
    tags: NotRequired[list[str]]


class Placed(TypedDict):
    placed: str


class Shop(Order, Placed):
    pass


@dataclass
class Region:
    region: str


def place(state, runtime):
    return {"placed": f"{runtime.context.region} {sorted(state.items())}"}


shop = chain(Shop, place, context_schema=Region, input_schema=Order, output_schema=Placed)


def misspell(state):
    return {"txet": "oops"}


faulty = chain(Text, misspell)


Wide = TypedDict("Wide", {f"field_{n}": str for n in range(20)})

long = chain(Wide, *((f"stage_{n}", lambda state: None) for n in range(30)))


@entrypoint()
def function(number: int) -> int:
    return number * 2
