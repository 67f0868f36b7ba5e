"""Programs that stop halfway, written once for both engines.

Each gives its graph, the calls to make before the import, and those to make after.
"""

import enum
import operator
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib import import_module
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from pydantic import AfterValidator, BaseModel
from typing_extensions import TypedDict

PROGRAMS = {}


class Program(NamedTuple):
    graph: object
    before: list
    after: list
    """Each call is an input, or a function of the graph and the config."""
    needs_graph: bool = False


def program(build):
    PROGRAMS[build.__name__] = build
    return build


class State(TypedDict, total=False):
    log: Annotated[list, operator.add]
    note: str


def writes(e, name, **more):
    def node(state):
        e.done.append(name)
        return {"log": [name], **more}

    return node


def asks(e, *questions):
    return lambda state: {"log": [f"{q}={e.interrupt(q)}" for q in questions]}


def chain(e, schema=State, **nodes):
    builder = e.StateGraph(schema).add_sequence(list(nodes.items()))
    return builder.add_edge(e.START, next(iter(nodes)))


def side_by_side(e, **nodes):
    builder = e.StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(e.START, name)
    return builder


def answers(e, *given):
    return [e.Command(resume=answer) for answer in given]


def by_id(e, **given):
    def call(graph, config):
        asked = {q.value: q.id for q in graph.get_state(config).interrupts}
        return graph.invoke(e.Command(resume={asked[q]: a for q, a in given.items()}), config)

    return call


def failing(input):
    def call(graph, config):
        with suppress(ConnectionError):
            graph.invoke(input, config)

    return call


def from_past(input, next):
    def call(graph, config):
        past = [s for s in graph.get_state_history(config) if s.next == (next,)][-1]
        return graph.invoke(input, past.config)

    return call


def chat_state(e):
    return TypedDict("Chat", {"messages": Annotated[list, e.add_messages], "note": str})


def says(e, text):
    def node(state):
        e.done.append(text)
        return {"messages": [("ai", text)], "note": text}

    return node


def asks_in_chat(e, question):
    return lambda state: {"messages": [("user", e.interrupt(question))]}


@program
def finished_turns(e):
    graph = chain(e, chat_state(e), reply=says(e, "hello"))
    turn = {"messages": [("user", "hi")]}
    return Program(graph, [turn, turn], [turn])


@program
def one_question(e):
    graph = chain(e, a=writes(e, "a"), ask=asks(e, "ok?"), b=writes(e, "b"))
    return Program(graph, [{"note": "n"}], answers(e, "yes"))


@program
def earlier_answers(e):
    graph = chain(e, ask=asks(e, "one", "two", "three", "four"))
    return Program(graph, [{}, *answers(e, "1", "2")], answers(e, "3", "4"))


@program
def question_with_a_schema(e):
    def ask(state):
        return {"note": e.interrupt("where?", response_schema=Address).city}

    return Program(chain(e, ask=ask), [{}], answers(e, {"city": "Oslo"}))


@program
def breakpoint_then_edit(e):
    def stop(graph, config):
        return graph.invoke({}, config, interrupt_before=["b"])

    def edit(graph, config):
        graph.update_state(config, {"log": ["edit"]})

    graph = chain(e, a=writes(e, "a"), b=writes(e, "b"))
    return Program(graph, [stop, edit], [edit, None])


@program
def finished_siblings(e):
    def jumps(state):
        e.done.append("jumps")
        return e.Command(update={"note": "set"}, goto=["far", e.Send("sent", {"note": "x"})])

    graph = side_by_side(e, a=writes(e, "a"), ask=asks(e, "q"), jumps=jumps, mute=lambda s: None)
    for name in ("after_a", "far", "sent"):
        graph.add_node(name, writes(e, name))
    return Program(graph.add_edge("a", "after_a"), [{}], answers(e, "yes"))


@program
def finished_siblings_with_messages(e):
    graph = e.StateGraph(chat_state(e)).add_node("a", says(e, "a"))
    graph.add_node("ask", asks_in_chat(e, "q")).add_edge(e.START, "a").add_edge(e.START, "ask")
    return Program(graph, [{"messages": "hi"}], answers(e, "yes"))


class Scripted(BaseChatModel):
    """Calls two tools, and then says what they returned."""

    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *args, **options):
        calls = [
            {"name": "refund", "args": {"cents": n}, "id": f"{len(messages)}-{n}"} for n in (5, 900)
        ]
        asked = messages[-1].type == "human"
        reply = AIMessage("", tool_calls=calls) if asked else AIMessage(messages[-1].content)
        return ChatResult(generations=[ChatGeneration(message=reply)])


@program
def react_agent(e):
    @tool
    def refund(cents: int):
        """Large refunds need approval."""
        return e.interrupt(cents) if cents > 100 else e.done.append(cents)

    graph = e.create_react_agent(Scripted(), [refund])
    turn = {"messages": [("user", "refund me")]}
    return Program(graph, [turn, *answers(e, "ok"), turn], answers(e, "no"))


@program
def agent_awaiting_approval(e):
    @tool
    def refund(cents: int):
        """Pay back."""
        e.done.append(cents)
        return "paid"

    package = "langchain.agents" if e.package == "langgraph" else "stepgraph.agents"
    approval = import_module(f"{package}.middleware").HumanInTheLoopMiddleware({"refund": True})
    graph = import_module(package).create_agent(Scripted(), [refund], middleware=[approval])
    decisions = {"decisions": [{"type": "approve"}, {"type": "approve"}]}
    return Program(graph, [{"messages": [("user", "refund me")]}], answers(e, decisions))


@program
def parallel_questions(e):
    graph = side_by_side(e, a=asks(e, "a"), b=asks(e, "b1", "b2"), c=asks(e, "c"))
    return Program(graph, [{}, by_id(e, a=1, b1=2)], [by_id(e, c=3), by_id(e, b2=4)])


@program
def pending_sends(e):
    def work(n):
        answer = e.interrupt(f"q{n}") if n in (3, 11) else e.done.append(n)
        return {"log": [[n, answer]]}

    graph = e.StateGraph(State).add_node("work", work)
    graph.add_conditional_edges(e.START, lambda s: [e.Send("work", n) for n in range(12)])
    return Program(graph, [{}], [by_id(e, q3="a", q11="b")])


def _joined(e, *, defer):
    graph = side_by_side(e, a=writes(e, "a"), b=writes(e, "b"))
    graph.add_node("ask", asks(e, "q")).add_edge("b", "ask")
    return graph.add_node("last", writes(e, "last"), defer=defer)


@program
def half_a_join(e):
    return Program(_joined(e, defer=False).add_edge(["a", "ask"], "last"), [{}], answers(e, 1))


@program
def deferred_node(e):
    return Program(_joined(e, defer=True).add_edge("a", "last"), [{}], answers(e, 1))


@program
def deferred_join(e):
    return Program(_joined(e, defer=True).add_edge(["a", "b"], "last"), [{}], answers(e, 1))


@program
def paused_in_a_deferred_join(e):
    graph = side_by_side(e, a=writes(e, "a"), b=writes(e, "b"))
    graph.add_node("ask", asks(e, "q"), defer=True).add_edge(["a", "b"], "ask")
    return Program(graph, [{}], answers(e, 1))


@program
def forks(e):
    def edit_the_past(graph, config):
        past = next(s for s in graph.get_state_history(config) if s.next == ("ask",))
        return graph.invoke(None, graph.update_state(past.config, {"log": ["edit"]}))

    graph = chain(e, a=writes(e, "a"), ask=asks(e, "q"), b=writes(e, "b"))
    before = [{}, *answers(e, 1), from_past(None, "b"), edit_the_past]
    return Program(graph, before, [*answers(e, 2), from_past(None, "b"), from_past(None, e.START)])


@program
def failed_node(e):
    def flaky(state):
        if state.get("note") != "mended" and not e.mended:
            raise ConnectionError("down")
        return {"log": ["flaky"]}

    def mend(graph, config):
        assert "down" in str(graph.get_state(config).tasks[0].error)
        e.mended = True

    e.mended = False
    return Program(chain(e, a=writes(e, "a"), flaky=flaky), [failing({})], [mend, None])


@program
def paused_error_handler(e):
    def broken(state):
        e.done.append("broken")
        raise ConnectionError("down")

    graph = e.StateGraph(State).add_node("broken", broken, error_handler=asks(e, "what now?"))
    return Program(graph.add_edge(e.START, "broken"), [{}], answers(e, "skip"))


@program
def subgraph_in_an_error_handler(e):
    inner = chain(e, a=writes(e, "a"), ask=asks(e, "q")).compile()

    def broken(state):
        raise ConnectionError("down")

    graph = e.StateGraph(State).add_node("broken", broken, error_handler=lambda s: inner.invoke({}))
    return Program(graph.add_edge(e.START, "broken"), [{}], answers(e, "skip"))


@program
def command_with_an_update(e):
    graph = chain(e, ask=asks(e, "one", "two"))
    update = e.Command(resume="1", update={"log": ["update"], "note": "n"})
    return Program(graph, [{}, update], answers(e, "2"), needs_graph=True)


@program
def earlier_command_with_an_update(e):
    graph = chain(e, one=asks(e, "one"), two=asks(e, "two"))
    return Program(graph, [{}, e.Command(resume="1", update={"note": "n"})], answers(e, "2"))


def _inner_chat(e):
    ask = asks_in_chat(e, "q")
    return chain(e, chat_state(e), one=says(e, "one"), ask=ask, end=lambda s: None)


@program
def subgraph(e):
    graph = chain(e, chat_state(e), first=says(e, "first"), inner=_inner_chat(e).compile())
    return Program(graph, [{"messages": [("user", "hi")]}], answers(e, "yes"))


@program
def subgraph_that_removes_its_message(e):
    def undo(state):
        e.interrupt("q")
        return {"messages": [RemoveMessage(state["messages"][-1].id)]}

    inner = chain(e, chat_state(e), one=says(e, "one"), two=says(e, "two"), undo=undo)
    return Program(chain(e, chat_state(e), inner=inner.compile()), [{}], answers(e, "yes"))


@program
def nested_subgraphs(e):
    middle = chain(e, chat_state(e), mid=says(e, "mid"), inner=_inner_chat(e).compile())
    graph = chain(e, chat_state(e), middle=middle.compile(), last=says(e, "last"))
    return Program(graph, [{}, *answers(e, "a"), {}], answers(e, "b"))


@program
def stateful_subgraph(e):
    class Counting(State):
        calls: Annotated[int, operator.add]

    def ask(state):
        return {"note": f"{state['calls']}: {e.interrupt('q')}"}

    def count(state):
        e.done.append("count")
        return {"calls": 1}

    inner = chain(e, Counting, count=count, ask=ask).compile(checkpointer=True)
    turn = [{}, *answers(e, "a")]
    return Program(chain(e, inner=inner), [*turn, {}], [*answers(e, "b"), *turn])


@program
def stateful_subgraph_whose_parent_was_edited(e):
    def edit(graph, config):
        graph.update_state(config, {"note": "edit"}, as_node="first")

    inner = chain(e, chat_state(e), one=says(e, "one"), two=says(e, "two"), end=says(e, "end"))
    inner = inner.compile(checkpointer=True, interrupt_before=["end"])
    return Program(chain(e, chat_state(e), first=says(e, "first"), inner=inner), [{}, edit], [None])


@program
def subgraph_beside_a_sibling(e):
    class Scores(TypedDict, total=False):
        scores: Annotated[dict, operator.or_]

    def ask(state):
        return {"scores": {"asked": e.interrupt("q")}}

    inner = chain(e, Scores, one=lambda state: {"scores": {"inner": 1}}, ask=ask)
    graph = e.StateGraph(Scores).add_node("inner", inner.compile()).add_edge(e.START, "inner")
    graph.add_node("other", lambda state: {"scores": {"other": 2}}).add_edge(e.START, "other")
    return Program(graph, [{"scores": {"given": 0}}], answers(e, 3))


@program
def subgraph_that_stores_nothing(e):
    inner = chain(e, a=writes(e, "a"), ask=asks(e, "q")).compile(checkpointer=False)
    return Program(chain(e, inner=inner), [{}], answers(e, "yes"))


@program
def subgraphs_called_in_a_node(e):
    inner = chain(e, a=writes(e, "a"), ask=asks(e, "q")).compile()

    def calls(state):
        own = e.interrupt("own")
        return {"log": [own, *inner.invoke({})["log"], *inner.invoke({})["log"]]}

    return Program(chain(e, calls=calls), [{}, *answers(e, "0", "1")], answers(e, "2"))


@program
def subgraphs_of_sends(e):
    def ask(state):
        return {"log": [e.interrupt(state["note"]) if state["note"] != "y" else "none"]}

    class Inner(TypedDict):
        log: Annotated[list, operator.add]

    inner = e.StateGraph(State, output_schema=Inner).add_sequence([("a", writes(e, "a")), ask])
    graph = e.StateGraph(State).add_node("inner", inner.add_edge(e.START, "a").compile())
    graph.add_conditional_edges(e.START, lambda s: [e.Send("inner", {"note": n}) for n in "xyz"])
    return Program(graph, [{}], [by_id(e, x="1", z="2")])


@program
def edited_subgraph(e):
    def edit(graph, config):
        inner = graph.get_state(config, subgraphs=True).tasks[0].state
        graph.update_state(inner.config, {"log": ["edit"]})

    inner = chain(e, a=writes(e, "a"), b=writes(e, "b")).compile(interrupt_before=["b"])
    return Program(chain(e, inner=inner), [{}, edit], [None])


@program
def several_tool_calls(e):
    inner = chain(e, a=writes(e, "a"), ask=asks(e, "inner")).compile()

    @tool
    def plain(n: int):
        """Answer at once."""
        return n

    @tool
    def delegate():
        """Ask twice, once through a subgraph."""
        return f"{e.interrupt('own')} {inner.invoke({})['log']}"

    calls = [
        {"name": "plain", "args": {"n": 1}, "id": "1"},
        {"name": "delegate", "args": {}, "id": "2"},
    ]
    graph = chain(e, chat_state(e), tools=e.ToolNode([plain, delegate]))
    first = {"messages": [AIMessage("", tool_calls=calls)]}
    return Program(graph, [first, *answers(e, "a")], answers(e, "b"))


def _charge(e):
    @e.task
    def charge(amount):
        e.done.append(f"charge {amount}")
        return amount * 2

    return charge


@program
def entrypoint_with_tasks(e):
    charge = _charge(e)

    @e.entrypoint()
    def flow(amount, *, previous=None):
        charged = [f.result() for f in (charge(amount), charge(amount), charge(amount + 1))]
        answer = e.interrupt("ok?")
        result = [previous, charged, answer, charge(0).result(), e.interrupt("sure?")]
        return e.entrypoint.final(value=result, save=amount)

    return Program(
        flow, [1, *answers(e, "a", "b"), 5], [*answers(e, "c", "d"), 7, *answers(e, 1, 2)]
    )


@program
def question_in_a_task(e):
    charge = _charge(e)

    @e.task
    def confirm(amount):
        return [charge(amount).result(), e.interrupt("one"), e.interrupt("two")]

    @e.entrypoint()
    def flow(amount):
        return [charge(1).result(), confirm(amount).result(), e.interrupt("three")]

    return Program(flow, [5, *answers(e, "a")], answers(e, "b", "c"))


@program
def question_in_a_nested_task(e):
    @e.task
    def inner():
        return e.interrupt("inner")

    @e.task
    def outer():
        return [inner().result(), e.interrupt("outer")]

    @e.entrypoint()
    def flow(_):
        return outer().result()

    return Program(flow, [0], answers(e, "a", "b"))


@program
def subgraph_in_a_task(e):
    inner = chain(e, a=writes(e, "a"), ask=asks(e, "q")).compile()

    @e.task
    def delegate():
        return inner.invoke({})

    @e.entrypoint()
    def flow(_):
        return delegate().result()

    return Program(flow, [0], answers(e, "a"))


@program
def stateful_subgraph_in_a_task(e):
    inner = chain(e, a=writes(e, "a"), ask=asks(e, "q")).compile(checkpointer=True)

    @e.task
    def delegate():
        return inner.invoke({})

    @e.entrypoint()
    def flow(_):
        return delegate().result()

    return Program(flow, [0, *answers(e, "a"), 0], answers(e, "b"))


@program
def tasks_in_a_node(e):
    charge = _charge(e)

    def pay(state):
        return {"log": [charge(2).result(), e.interrupt("q")]}

    graph = chain(e, inner=side_by_side(e, a=writes(e, "a"), pay=pay).compile())
    return Program(graph, [{}], answers(e, "a"))


@program
def channel_keys(e):
    class Channels(TypedDict, total=False):
        all: Annotated[list, e.Topic(str, accumulate=True)]
        recent: Annotated[list, e.Topic(str)]
        brief: Annotated[str, e.EphemeralValue]
        secret: Annotated[str, e.UntrackedValue]
        saw: Annotated[list, operator.add]

    def look(state):
        return {"saw": [{k: v for k, v in sorted(state.items()) if k != "saw"}]}

    def ask(state):
        return look(state) | {"all": e.interrupt("q")}

    def write(state):
        return {"all": "a", "recent": "r", "brief": "b", "secret": "s"}

    graph = chain(e, Channels, write=write, ask=ask, later=look, again=ask)
    return Program(graph, [{}], [*answers(e, "1", "2"), {}])


def extend(held, batches):
    return [*held, *(item.upper() for batch in batches for item in batch)]


@program
def delta_key(e):
    class Delta(TypedDict, total=False):
        log: Annotated[list, e.DeltaChannel(extend, snapshot_frequency=4)]

    def reset(state):
        return {"log": e.Overwrite(["reset"])} if len(state["log"]) == 7 else None

    graph = chain(e, Delta, a=writes(e, "a"), reset=reset, ask=asks(e, "q"), b=writes(e, "b"))
    turn = [{"log": ["in"]}, *answers(e, "x")]
    return Program(
        graph, [*turn, {"log": ["1", "2"]}, *answers(e, "y"), *turn, {}], answers(e, "z"), True
    )


@program
def delta_key_in_a_subgraph(e):
    class Delta(TypedDict, total=False):
        own: Annotated[list, e.DeltaChannel(extend)]
        note: str

    def ask(state):
        return {"note": f"{state['own']} {e.interrupt('q')}"}

    inner = chain(e, Delta, a=lambda s: {"own": ["a"]}, b=lambda s: {"own": ["b"]}, ask=ask)
    return Program(chain(e, inner=inner.compile()), [{}], answers(e, "x"), needs_graph=True)


class Colour(enum.Enum):
    RED = "r"
    PAIR = (1, 2)


class Address(BaseModel):
    city: str


class Customer(BaseModel):
    addresses: list[Address]
    colour: Colour
    since: datetime


@dataclass
class Order:
    customer: Customer
    lines: list = field(default_factory=list)


class Point(NamedTuple):
    x: int
    y: int


class Rich(BaseModel):
    order: Order | None = None
    point: Point | None = None
    colour: Colour | None = None
    others: list = []
    note: str = ""


OTHERS = [
    *(Decimal("1.10"), UUID(int=7), Path("/a/b"), IPv4Address("192.0.2.1"), b"\x00", 1.5, None),
    *(date(2024, 2, 29), time(1, 2, tzinfo=ZoneInfo("Asia/Tokyo")), timedelta(1, 2, 3)),
    *({1, 2}, frozenset("a"), deque([1]), {1: "é\x00"}, Document("text", metadata={"page": 1})),
]


@program
def users_classes(e):
    since = datetime(2024, 1, 1, tzinfo=UTC)
    order = Order(Customer(addresses=[Address(city="Oslo")], colour=Colour.RED, since=since))

    def fill(state):
        return {"order": order, "point": Point(1, 2), "colour": Colour.RED, "others": OTHERS}

    def ask(state):
        return {"note": e.interrupt(state.order) + state.order.customer.addresses[0].city}

    return Program(chain(e, Rich, fill=fill, ask=ask), [Rich(note="n")], answers(e, "to "))


class Loose(BaseModel):
    address: Address | None = None
    count: int = 0
    pair: tuple[int, int] = (0, 0)
    note: Annotated[str, AfterValidator(lambda note: note + "!")] = ""


LOOSE = {"address": {"city": "Oslo"}, "count": "5", "pair": (1, 2), "note": "hi"}


def loose_state(e):
    """Not among the programs, since LangGraph returns such values as they were written."""

    def ask(state):
        e.done.append(repr(state))
        e.interrupt("first")
        e.interrupt("second")

    return chain(e, Loose, ask=ask)


@program
def root_state(e):
    graph = chain(e, Annotated[list, operator.add], ask=lambda state: [e.interrupt("q")])
    return Program(graph, [["in"]], answers(e, "a"))
