"""The graph that the cluster runs. Each step leaves its mark in the thread's log."""

import asyncio
import operator
import os
import time
from pathlib import Path
from typing import Annotated

from typing_extensions import TypedDict

from stepgraph.graph import START, StateGraph


class State(TypedDict):
    job: int
    wait: float
    log: Annotated[list[str], operator.add]


async def fetch(state: State):
    await asyncio.sleep(state["wait"])
    return {"log": [f"{state['job']} fetch"]}


def compute(state: State):
    time.sleep(state["wait"])
    return {"log": [f"{state['job']} compute"]}


async def reply(state: State):
    await asyncio.sleep(state["wait"])
    return {"log": [f"{state['job']} reply"]}


graph = StateGraph(State).add_sequence([fetch, compute, reply]).add_edge(START, "fetch").compile()


async def note_attempt(thread_id, run_id, attempt):
    """The context function, which writes down when each attempt begins, and where."""
    with Path(os.environ["ATTEMPTS_FILE"]).open("a") as file:
        file.write(f"{time.time()} {os.getpid()} {thread_id} {run_id} {attempt}\n")
