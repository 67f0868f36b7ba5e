"""A program to be killed: `python victim.py LOCATION`, with one job a line on its input.

Each job runs in a fork of this process, whose id it prints. Every piece of work writes its name
to the job's diary as it starts, so a test can tell what was done twice.
"""

import operator
import os
import sys
import time
from typing import Annotated, TypedDict

from stepgraph.checkpoint.location import open_saver
from stepgraph.func import task
from stepgraph.graph import END, START, StateGraph
from stepgraph.types import Send

ROUNDS = 6


class State(TypedDict):
    round: int
    log: Annotated[list, operator.add]
    cards: Annotated[list, operator.add]
    page: str


def build(saver, diary, pause=0.0):
    """A piece is named "round.lane.place". Lanes run side by side, each one piece at a time."""

    def piece(round, lane, place=0):
        name = f"{round}.{lane}.{place}"
        diary(name)
        time.sleep(pause * (1 + len(lane) % 3))
        return name

    def node(lane, place=0):
        return lambda state: {"log": [piece(state["round"], lane, place)]}

    def subgraph(lane, **options):
        steps = [(f"step{place}", node(lane, place)) for place in range(3)]
        return StateGraph(State).add_sequence(steps).add_edge(START, "step0").compile(**options)

    recorded, called = task(piece), subgraph("called")

    def calls(state):
        return {"log": [recorded(state["round"], "tasks", place).result() for place in range(3)]}

    def edits(state):
        state["cards"].append(piece(state["round"], "edits"))
        return {"cards": state["cards"]}

    def gather(state):
        name = piece(state["round"], "whole")
        return {"log": [name], "round": state["round"] + 1, "page": name * 400}

    lanes = {
        "nested": subgraph("nested"),
        "caller": lambda state: {"log": called.invoke({"round": state["round"]})["log"]},
        "calls": calls,
        "edits": edits,
    }

    def fan_out(state):
        sends = [Send("sent", {"round": state["round"], "lane": lane}) for lane in ("x", "yy")]
        return [*lanes, *sends] if state["round"] < ROUNDS else END

    builder = StateGraph(State).add_node("gather", gather).add_edge(START, "gather")
    for name, action in lanes.items():
        builder.add_node(name, action).add_edge(name, "gather")
    builder.add_node("sent", lambda sent: {"log": [piece(sent["round"], sent["lane"])]})
    builder.add_edge("sent", "gather").add_conditional_edges("gather", fan_out)
    return builder.compile(checkpointer=saver)


def run_job(location, thread_id, durability, diary_path):
    diary = os.open(diary_path, os.O_WRONLY | os.O_APPEND)
    with open_saver(location) as saver:
        graph = build(saver, lambda name: os.write(diary, f"{name}\n".encode()), pause=0.001)
        config = {"configurable": {"thread_id": thread_id}}
        started = graph.get_state(config).created_at
        graph.invoke(None if started else {"round": 0}, config, durability=durability)
    time.sleep(60)


if __name__ == "__main__":
    with open_saver(sys.argv[1]) as warm:  # so that no fork has to import anything
        build(warm, len).invoke({"round": ROUNDS - 2}, {"configurable": {"thread_id": "warm"}})
    for job in sys.stdin:
        if not (child := os.fork()):
            try:
                run_job(sys.argv[1], *job.rstrip("\n").split(" ", 2))
            finally:
                os._exit(1)
        print(child, flush=True)
        os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        print("ended", flush=True)
        sys.stdin.readline()  # until the test has done with that id, nobody else may be given it
        os.waitpid(child, 0)
