import subprocess
import sys
import textwrap
from itertools import cycle

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from typing_extensions import TypedDict

from stepgraph.graph import START, StateGraph

THREAD = {"configurable": {"thread_id": "1"}}


class Count(TypedDict):
    count: int


@tool
def echo(text: str) -> str:
    """Say it back."""
    return text


def model(reply="one two"):
    return GenericFakeChatModel(messages=cycle([reply]))


def increment(state):
    return {"count": state["count"] + 1}


def single(action, schema=Count, name="node", *, checkpointer=None, **options):
    builder = StateGraph(schema).add_node(name, action, **options)
    return builder.add_edge(START, name).compile(checkpointer=checkpointer)


class Recorder(RunCollectorCallbackHandler):
    @property
    def config(self):
        return {"callbacks": [self]}

    def trees(self):
        return [tree(run) for run in self.traced_runs]


def tree(run):
    return {run.name: [tree(child) for child in run.child_runs]} if run.child_runs else run.name


def run_alone(source, **options):
    """In a new process, where nothing has been imported."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
