"""The savers' promises, as a graph's caller meets them."""

import operator
from contextlib import closing
from typing import Annotated, TypedDict

import pytest

from stepgraph._db import connect
from stepgraph.checkpoint.location import open_saver
from stepgraph.checkpoint.serde.encrypted import EncryptedSerializer
from stepgraph.errors import CorruptDataError, StorageError
from stepgraph.graph import START, StateGraph


class State(TypedDict):
    said: Annotated[list[str], operator.add]


BUILDER = StateGraph(State).add_node("echo", lambda _: {"said": ["ok"]}).add_edge(START, "echo")
THREAD = {"configurable": {"thread_id": "t"}}


def say(location, text, config=THREAD, **options):
    with open_saver(location, **options) as saver:
        return BUILDER.compile(checkpointer=saver).invoke({"said": [text]}, config)["said"]


def run_sql(location, sql):
    with closing(connect(location)) as db:
        return db.query(sql)


async def test_one_saver_serves_sync_and_async_calls(saver):
    graph = BUILDER.compile(checkpointer=saver)
    graph.invoke({"said": ["a"]}, THREAD)
    assert await graph.ainvoke({"said": ["b"]}, THREAD) == {"said": ["a", "ok", "b", "ok"]}


def test_a_truncated_record_stops_its_own_thread_only(location):
    say(location, "a")
    run_sql(
        location,
        "UPDATE stepgraph_rows SET data = substr(data, 1, length(data) - 3)"
        " WHERE position = (SELECT max(position) FROM stepgraph_rows)",
    )
    before = run_sql(location, "SELECT * FROM stepgraph_rows")
    with pytest.raises(CorruptDataError, match="cut short"):
        say(location, "b")
    assert run_sql(location, "SELECT * FROM stepgraph_rows") == before
    assert say(location, "b", {"configurable": {"thread_id": "other"}}) == ["b", "ok"]


def test_an_encrypted_thread_opens_only_with_its_key(location):
    serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 32)
    say(location, "a private remark", serde=serde)
    rows = run_sql(location, "SELECT data FROM stepgraph_rows")
    assert not any(b"private" in data for (data,) in rows)
    with pytest.raises(StorageError, match="no key"):
        say(location, "b")
    with pytest.raises(CorruptDataError, match="another key"):
        say(location, "b", serde=EncryptedSerializer(b"x" * 32))
    assert say(location, "b", serde=serde) == ["a private remark", "ok", "b", "ok"]
