"""Several processes on one thread."""

import subprocess
import sys

from stepgraph.checkpoint.location import open_saver

TALKER = """
import operator, sys, time
from typing import Annotated, TypedDict
from stepgraph.checkpoint.location import open_saver
from stepgraph.errors import ThreadConflictError
from stepgraph.graph import START, StateGraph

class State(TypedDict):
    said: Annotated[list, operator.add]

def reply(state):
    time.sleep(0.002)
    return {"said": ["re " + state["said"][-1]]}

location, durability = sys.argv[1:]
with open_saver(location) as saver:
    graph = StateGraph(State).add_node(reply).add_edge(START, "reply").compile(checkpointer=saver)
    print("ready", flush=True)
    sys.stdin.readline()
    config = {"configurable": {"thread_id": "t"}}
    turns = tries = 0
    while turns < 40:
        tries += 1
        text = f"{durability}-{tries}"
        try:
            graph.invoke({"said": [text]}, config, durability=durability)
        except ThreadConflictError:
            time.sleep(0.001 * (tries % 7))
        else:
            turns += 1
            print(text)
"""


def test_no_acknowledged_turn_is_lost(location):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    talkers = [
        subprocess.Popen([sys.executable, "-c", TALKER, location, durability], **pipes)
        for durability in ("sync", "async", "exit")
    ]
    try:
        assert [talker.stdout.readline() for talker in talkers] == ["ready\n"] * 3
        for talker in talkers:
            print(file=talker.stdin, flush=True)
        acknowledged = [talker.communicate(timeout=120)[0].split() for talker in talkers]
    finally:
        for talker in talkers:
            talker.kill()
    with open_saver(location) as saver:
        said = next(saver.history("t")).values["said"]
    for turns in acknowledged:
        assert len(turns) == 40
        assert [text for text in said if text in turns] == turns
        assert all(said[said.index(text) + 1] == f"re {text}" for text in turns)
