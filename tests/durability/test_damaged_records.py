"""Records with a good checksum and a bad payload give one class of error, or another state."""

import random
from contextlib import suppress
from typing import Annotated, Any, TypedDict

from stepgraph.checkpoint.codec import dumps, loads, seal, unseal
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.errors import CorruptDataError, InvalidUpdateError, StorageError
from stepgraph.func import task
from stepgraph.graph import START, StateGraph
from stepgraph.types import Command, Send, interrupt
from tests.support.effort import cases

THREAD = {"configurable": {"thread_id": "t"}}
JUNK = [None, True, -1, 0, 1, 2, 4, 6, 99, 2**62, 1.5, "", "ask", b"x", [], [0], [[]], {}, {"a": 1}]


def add(held, write):
    """Takes any two values, so that a failure is never this graph's own."""
    return [*held, write] if type(held) is list else [write]


class State(TypedDict):
    log: Annotated[list, add]
    note: Any


@task
def look_up():
    return {"found": (1, 2)}


def ask(_):
    return {"log": [look_up().result(), interrupt("one"), interrupt("two")]}


def flaky(_, config):
    if config["configurable"].get("fail"):
        raise OSError("away")


def build(saver):
    inner = StateGraph(State).add_sequence([("a", lambda _: {"log": "a"}), ("ask", ask)])
    builder = StateGraph(State)
    builder.add_node("first", lambda _: Command(update={"note": {"k": [1]}}, goto="plain"))
    builder.add_node("plain", lambda _: {"note": {"k": [1, 2]}, "log": "plain"})
    builder.add_node("sent", lambda _: {"log": "sent"}).add_node(ask).add_node(flaky)
    builder.add_node("inner", inner.add_edge(START, "a").compile())
    builder.add_node("last", lambda _: {"log": "last"}, defer=True)
    builder.add_edge(START, "first").add_edge(["plain", "ask"], "last")
    builder.add_conditional_edges("first", lambda _: ["ask", "inner", Send("sent", {"log": []})])
    builder.add_edge("plain", "flaky").add_edge("sent", "last")
    return builder.compile(checkpointer=saver)


def answer(graph, config=THREAD):
    asked = graph.get_state(THREAD).interrupts
    graph.invoke(Command(resume={q.id: "yes" for q in asked}) if asked else None, config)


def recorded_rows():
    """A thread with every kind of record, which is paused in a subgraph."""
    saver = InMemorySaver()
    graph = build(saver)
    graph.invoke({"log": "hi"}, THREAD)
    answer(graph)
    with suppress(OSError):
        answer(graph, {"configurable": {"thread_id": "t", "fail": True}})
    graph.invoke(Command(update={"note": "amended"}), THREAD)
    graph.invoke({"log": "again"}, THREAD)
    answer(graph)
    rows = [row for ns in saver.namespaces("t") for row in saver.read_on("t", ns, 0, 999)]
    return sorted(rows, key=lambda row: row.position)


def places(tree):
    if isinstance(tree, list | dict):
        for key in range(len(tree)) if isinstance(tree, list) else tree:
            yield tree, key
            yield from places(tree[key])


def damage(row, chance):
    payload = unseal(row.data, None, b"")
    if chance.random() < 0.2:
        at = chance.randrange(len(payload))
        payload = payload[:at] + chance.randbytes(1) + payload[at + 1 :]
    else:
        record = loads(payload)
        holder, key = chance.choice(list(places(record)))
        if chance.random() < 0.2:
            del holder[key]
        else:
            holder[key] = chance.choice(JUNK)
        payload = dumps(record)
    return row._replace(data=seal(payload, None, b""))


USES = [
    lambda graph: graph.get_state(THREAD, subgraphs=True),
    lambda graph: list(graph.get_state_history(THREAD)),
    answer,
    lambda graph: graph.invoke({"log": "more"}, THREAD),
]


def test_a_damaged_record_gives_a_storage_error():
    rows, saver = recorded_rows(), InMemorySaver()
    graph, refused = build(saver), 0
    for seed in range(cases(600)):
        chance = random.Random(seed)
        at = chance.randrange(len(rows))
        saver.delete_thread("t")
        saver.append("t", 0, [*rows[:at], damage(rows[at], chance), *rows[at + 1 :]])
        for use in USES:
            try:
                use(graph)
            except StorageError as error:
                refused += isinstance(error, CorruptDataError)
            except InvalidUpdateError as error:
                # A changed name looks the same as a node that has been taken out of the graph.
                if "no longer has" not in str(error):
                    raise
    assert refused > cases(600)
