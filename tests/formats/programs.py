"""The graphs whose threads are in the stored databases. Changing them needs a new database.

`python -m tests.formats.programs FILE` writes one in the current format.
"""

import operator
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, TypedDict
from zoneinfo import ZoneInfo

import numpy as np
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from pydantic import BaseModel

from stepgraph import END, Command, MessagesState, Send, entrypoint, interrupt, task
from stepgraph.channels import Topic
from stepgraph.checkpoint.serde.encrypted import EncryptedSerializer
from stepgraph.checkpoint.sqlite import SqliteSaver
from stepgraph.store.sqlite import SqliteStore
from tests.support.graphs import Count, fan, line, mark, thread

KEY = b"0123456789abcdef0123456789abcdef"
ran = []


class Size(Enum):
    LARGE = "large"


@dataclass
class Point:
    x: int


class Parcel(BaseModel):
    size: Size
    at: Point


class Box(TypedDict):
    parcel: Parcel
    others: dict
    grid: np.ndarray


PARCEL = Parcel(size=Size.LARGE, at=Point(3))
OTHERS = {
    (1, "key"): {frozenset({2**80}), b"\x00"},
    "price": Decimal("3.10"),
    "due": datetime(2025, 10, 24, 9, 30, tzinfo=ZoneInfo("Europe/Lisbon")),
    "text": "nul \x00 and \udcff",
}
MESSAGES = [
    HumanMessage("hello", id="1"),
    AIMessage("", id="2", tool_calls=[{"name": "find", "args": {"n": 1}, "id": "c"}]),
    ToolMessage("found", id="3", tool_call_id="c"),
]


def values(saver):
    return line(Box, keep=lambda state: None).compile(saver)


def chat(saver):
    return line(MessagesState, keep=lambda state: None).compile(saver)


def counting(saver):
    builder = line(Count, add=lambda state: {"n": state["n"] + 1})
    return builder.add_conditional_edges("add", lambda s: "add" if s["n"] < 100 else END).compile(
        saver
    )


class Busy(TypedDict):
    trail: Annotated[list, operator.add]
    news: Annotated[list, Topic(str, accumulate=True)]


def busy(saver):
    """Pauses with a finished sibling, a `Send`, a half-met join and a subgraph that asks twice."""
    inner = line(a=mark("a"), ask=lambda state: {"trail": [interrupt(1), interrupt(2)]}).compile()
    builder = line(Busy, early=lambda state: {"news": "early"}, inner=inner)
    builder.add_node("sent", lambda arg: ran.append("sent") or {"trail": [arg["label"]]})
    builder.add_conditional_edges("early", lambda state: Send("sent", {**state, "label": "sent"}))
    return (
        builder.add_node("join", mark("join")).add_edge(["early", "inner"], "join").compile(saver)
    )


def failing(saver, *, mended):
    return fan(work=mark("work"), flaky=mark("flaky") if mended else lambda s: 1 / 0).compile(saver)


@task
def charge(amount):
    ran.append("charge")
    return amount * 2


def workflow(saver):
    @entrypoint(checkpointer=saver)
    def pay(amount, *, previous=None):
        return previous, charge(amount).result(), amount > 1 and interrupt("sure?")

    return pay


def write(path):
    with SqliteSaver.from_conn_string(path) as saver:
        given = {"parcel": PARCEL, "others": OTHERS, "grid": np.eye(2, dtype="float32")}
        values(saver).invoke(given, {**thread("values"), "metadata": {"label": "kept"}})
        for message in MESSAGES:
            chat(saver).invoke({"messages": [message]}, thread("chat"))
        graph = counting(saver)
        graph.invoke({"n": 0}, thread("long"))
        graph.update_state(list(graph.get_state_history(thread("long")))[50].config, {"n": 98})
        busy(saver).invoke({"trail": ["in"]}, thread("busy"))
        busy(saver).invoke(Command(resume="one"), thread("busy"))
        with suppress(ZeroDivisionError):
            failing(saver, mended=False).invoke({}, thread("failed"))
        for amount in (1, 5):
            workflow(saver).invoke(amount, thread("workflow"))
    with SqliteSaver.from_conn_string(path, serde=EncryptedSerializer(KEY)) as saver:
        chat(saver).invoke({"messages": MESSAGES}, thread("encrypted"))
    with SqliteStore.from_conn_string(path) as store:
        store.put(("users", "7"), "likes", {"price": Decimal("3.10"), "tags": ["tea"]})


if __name__ == "__main__":
    from tests.formats import programs  # so that the classes are stored under their module's name

    programs.write(sys.argv[1])
