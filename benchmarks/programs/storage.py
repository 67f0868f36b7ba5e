"""Graphs with a checkpointer. Both sides open theirs by `from_conn_string`, with its defaults."""

import gc
import itertools
import sys
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Annotated

from typing_extensions import TypedDict

from benchmarks.programs.engine import UNLIMITED, increment, increment_async, looping
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.graph import START, StateGraph

MESSAGE_LENGTH = 300
_thread_ids = itertools.count()


def new_thread():
    return {"configurable": {"thread_id": f"thread-{next(_thread_ids)}"}, **UNLIMITED}


def is_postgres(database):
    return database.startswith("postgresql:")


@contextmanager
def opened(database):
    if database is None:
        yield InMemorySaver()
        return
    if is_postgres(database):
        from stepgraph.checkpoint.postgres import PostgresSaver as Saver
    else:
        from stepgraph.checkpoint.sqlite import SqliteSaver as Saver
    with Saver.from_conn_string(database) as saver:
        saver.setup()
        yield saver


@asynccontextmanager
async def opened_async(database):
    if database is None:
        yield InMemorySaver()
        return
    if is_postgres(database):
        from stepgraph.checkpoint.postgres.aio import AsyncPostgresSaver as Saver
    else:
        from stepgraph.checkpoint.sqlite.aio import AsyncSqliteSaver as Saver
    async with Saver.from_conn_string(database) as saver:
        await saver.setup()
        yield saver


@contextmanager
def loop(database, steps, durability=None):
    with opened(database) as saver:
        graph = looping(increment, steps).compile(checkpointer=saver)
        yield lambda: graph.invoke({"count": 0}, new_thread(), durability=durability)


@asynccontextmanager
async def loop_async(database, steps, durability=None):
    async with opened_async(database) as saver:
        graph = looping(increment_async, steps).compile(checkpointer=saver)
        yield lambda: graph.ainvoke({"count": 0}, new_thread(), durability=durability)


@contextmanager
def chat(database, turns, channel=None):
    with opened(database) as saver:
        yield _conversation(saver, turns, channel)


def chat_size(database, turns, channel=None):
    def run():
        with opened(database) as saver:
            messages = _conversation(saver, turns, channel)()
        return _bytes_on_disk(database) if database else _bytes_in_memory(saver), messages

    return run


def head(database, steps):
    """Each run opens the database again, so that nothing is remembered from the last."""
    builder, thread = looping(increment, steps), new_thread()
    with opened(database) as saver:
        builder.compile(checkpointer=saver).invoke({"count": 0}, thread)

    def run():
        with opened(database) as saver:
            return builder.compile(checkpointer=saver).get_state(thread).values

    return run


def _conversation(saver, turns, channel):
    """One call a turn. `channel` names one of LangGraph's opt-in ways of storing messages."""
    from langchain_core.messages import AIMessage, HumanMessage

    class Chat(TypedDict):
        messages: Annotated[list, _message_reducer(channel)]

    texts = _prose(turns * 2)

    def reply(state: Chat):
        return {"messages": [AIMessage(texts[len(state["messages"])])]}

    def run():
        thread = new_thread()
        for question in texts[::2]:
            state = graph.invoke({"messages": [HumanMessage(question)]}, thread)
        return [(message.type, message.content) for message in state["messages"]]

    graph = StateGraph(Chat).add_node(reply).add_edge(START, "reply").compile(checkpointer=saver)
    return run


def _message_reducer(channel):
    from stepgraph.graph.message import add_messages

    if channel == "DeltaChannel":
        from langgraph.channels.delta import DeltaChannel

        return DeltaChannel(lambda held, writes: add_messages(held, [*itertools.chain(*writes)]))
    if channel == "TranscriptChannel":
        from langgraph.channels.transcript import TranscriptChannel

        return TranscriptChannel(list)
    return add_messages


def _prose(count):
    """Real English, from Python's manual, since repeated filler would flatter compression."""
    from pydoc_data.topics import topics

    text = itertools.cycle(" ".join(" ".join(topics.values()).split()))
    return ["".join(itertools.islice(text, MESSAGE_LENGTH)) for _ in range(count)]


def _bytes_in_memory(saver):
    """The size of every object that the saver keeps alive, short of code."""
    found, waiting = {}, [saver]
    while waiting:
        each = waiting.pop()
        if id(each) not in found and not isinstance(each, type | ModuleType | FunctionType):
            found[id(each)] = each
            waiting += gc.get_referents(each)
    return sum(map(sys.getsizeof, found.values()))


def _bytes_on_disk(database):
    if not is_postgres(database):
        return sum(file.stat().st_size for file in Path(database).parent.iterdir())
    import psycopg

    with psycopg.connect(database) as connection:
        query = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables"
        return connection.execute(query).fetchone()[0]
