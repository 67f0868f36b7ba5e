"""Importing LangGraph's threads: the time, the sizes before and after, and a check of every state.

    python -m benchmarks.importing [sqlite] [postgres] [--threads 1000]

LangGraph runs a support desk for one to eight turns a thread. A turn may call a tool, fan out, or
ask for approval inside a subgraph. Some threads are forked, and some are left paused. After the
import, both engines list every checkpoint of every thread and subgraph, and the lists must be
equal. Then each paused thread is resumed on both, and must end in the same state.

Sizes are of compacted databases, with their indexes.
"""

import argparse
import operator
import random
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, NamedTuple, TypedDict

from langchain_core.messages import AIMessage, ToolMessage

from stepgraph.checkpoint.location import open_saver
from stepgraph.compat.importing import Outcome, import_database
from tests.compat.importing.support import Engine, history_of, langgraph_saver, on, plain

KINDS = ("sqlite", "postgres")
LETTERS = "etaoinshrdlucmfwyp"


class Figures(NamedTuple):
    threads: int
    checkpoints: int
    """How many were imported, and found equal."""
    resumed: int
    import_seconds: float
    rerun_seconds: float
    read_seconds: float
    """For LangGraph's saver only to load the same checkpoints."""
    bytes_before: int
    bytes_after: int


def prose(seed, words):
    rng = random.Random(seed)
    return " ".join("".join(rng.choices(LETTERS, k=rng.randint(2, 8))) for _ in range(words))


def desk(e, saver):
    class State(TypedDict, total=False):
        messages: Annotated[list, e.add_messages]
        sources: Annotated[list, operator.add]
        kind: str

    def last(state):
        return state["messages"][-1].text

    def call(state):
        asked = {"name": "order", "args": {"query": last(state)[:20]}, "id": last(state)[:8]}
        return {"messages": [AIMessage("", tool_calls=[asked])]}

    def tool(state):
        [asked] = state["messages"][-1].tool_calls
        return {"messages": [ToolMessage(prose(asked["id"], 60), tool_call_id=asked["id"])]}

    def reply(state):
        return {"messages": [AIMessage(prose(last(state), 50))]}

    def approve(state):
        return {"messages": [("user", e.interrupt({"draft": last(state)}))]}

    def route(state):
        if state["kind"] == "search":
            return [e.Send("search", f"{n} {last(state)}") for n in range(3)]
        return state["kind"]

    class Refund(TypedDict):
        messages: Annotated[list, e.add_messages]

    refund = e.StateGraph(Refund).add_node("draft", reply, input_schema=Refund).add_node(approve)
    refund.add_edge(e.START, "draft").add_edge("draft", "approve")
    graph = e.StateGraph(State).add_node(call).add_node(tool).add_node(reply)
    graph.add_node("search", lambda query: {"sources": [prose(query, 12)]})
    graph.add_node("refund", refund.compile()).add_conditional_edges(e.START, route)
    graph.add_edge("call", "tool")
    for node in ("tool", "search", "refund"):
        graph.add_edge(node, "reply")
    return graph.compile(checkpointer=saver)


def converse(e, graph, thread):
    rng, config = random.Random(thread), on(thread, user_id=f"user of {thread}")
    for turns_left in reversed(range(rng.randint(1, 8))):
        kind = rng.choice(["reply", "call", "search", "refund"])
        graph.invoke({"messages": [("user", prose(rng.random(), 15))], "kind": kind}, config)
        if kind == "refund" and turns_left:
            graph.invoke(e.Command(resume="approved"), config)
        elif kind == "call" and rng.random() < 0.2:
            graph.invoke(None, graph.get_state(config).parent_config)


def size_of(location):
    if not location.startswith("postgresql://"):
        with closing(sqlite3.connect(location)) as conn:
            conn.execute("VACUUM")
            sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return conn.execute(sql).fetchone()[0]
    import psycopg

    with psycopg.connect(location, autocommit=True) as conn:
        conn.execute("VACUUM FULL")
        sql = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        return int(conn.execute(sql).fetchone()[0])


def count(history):
    return sum(1 + sum(map(count, snapshot["subgraphs"])) for snapshot in history)


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def measure(source, target, threads):
    names = [f"thread-{number}" for number in range(threads)]
    langgraph, stepgraph = Engine("langgraph"), Engine("stepgraph")
    with langgraph_saver(source) as old:
        theirs = desk(langgraph, old)
        for name in names:
            converse(langgraph, theirs, name)
        before = size_of(source)
        stored, reading = timed(lambda: sum(len(list(old.list(on(name)))) for name in names))
        report, importing = timed(lambda: import_database(source, target))
        again, rerunning = timed(lambda: import_database(source, target))
        assert report.threads.outcomes == {Outcome.COPIED: threads}, report
        assert again.threads.outcomes == {Outcome.UNCHANGED: threads}, again
        after = size_of(target)
        compared = resumed = 0
        with open_saver(target) as new:
            ours = desk(stepgraph, new)
            for name in names:
                history = history_of(ours, on(name))
                assert history == history_of(theirs, on(name)), f"{name} differs"
                compared += count(history)
                if history[0]["questions"]:
                    mine = ours.invoke(stepgraph.Command(resume="yes"), on(name))
                    wanted = theirs.invoke(langgraph.Command(resume="yes"), on(name))
                    assert plain(mine, with_ids=False) == plain(wanted, with_ids=False), name
                    resumed += 1
    assert compared == stored == report.checkpoints, (compared, stored, report.checkpoints)
    return Figures(threads, compared, resumed, importing, rerunning, reading, before, after)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=" or ".join(KINDS))
    parser.add_argument("--threads", type=int, default=1000)
    options = parser.parse_args()
    if not set(options.kinds) <= set(KINDS):
        parser.error(f"a KIND is {' or '.join(KINDS)}")
    for kind in options.kinds or KINDS:
        with ExitStack() as stack:
            if kind == "postgres":
                from tests.support.postgres import PostgresServer

                server = stack.enter_context(PostgresServer())
                places = server.create_database(), server.create_database()
            else:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                places = str(folder / "langgraph.db"), str(folder / "stepgraph.db")
            found = measure(*places, options.threads)
        print(
            f"{kind}: {found.threads} threads, {found.checkpoints} checkpoints equal, "
            f"{found.resumed} paused threads resumed alike\n"
            f"  import {found.import_seconds:.1f} s, rerun {found.rerun_seconds:.1f} s "
            f"(LangGraph loads them in {found.read_seconds:.1f} s)\n"
            f"  {found.bytes_before / 1e6:.1f} MB before, {found.bytes_after / 1e6:.1f} MB after "
            f"({found.bytes_before / found.bytes_after:.1f}x smaller)",
            flush=True,
        )


if __name__ == "__main__":
    main()
