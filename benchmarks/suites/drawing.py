"""Drawing beside LangGraph, and the time of a check and of the command line.

Each drawing starts from a compiled graph and includes `get_graph()`. A figure is the least CPU time
of a few rounds. LangGraph has no SVG and no check, and a command is set beside the shortest script
that does its job.
"""

import importlib
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import TypedDict

from benchmarks.harness import Custom, Result
from benchmarks.servers import PEERS

ROUNDS = 20
ENOUGH = 2.0
"""Seconds after which no further round begins."""


def workloads(quick):
    drawings = [
        Custom(f"draw-{shape.__name__}-{size}", partial(race_drawings, shape, size))
        for shape in (ladder, fan)
        for size in ([10, 100] if quick else [10, 100, 1000])
    ]
    return [*drawings, Custom("commands", race_commands)]


class State(TypedDict, total=False):
    count: int


def node(name):
    return lambda state: {"count": len(name)}


def ladder(library, size):
    """A chain in which every fifth node may loop back, go on or end."""
    builder = library.StateGraph(State).add_edge(library.START, "n0")
    for index in range(size):
        name, onward = f"n{index}", f"n{index + 1}" if index + 1 < size else library.END
        builder.add_node(name, node(name))
        if index % 5 == 4:
            ways = {"again": f"n{index - 3}", "on": onward, "stop": library.END}
            builder.add_conditional_edges(name, lambda state: state["count"], ways)
        else:
            builder.add_edge(name, onward)
    return builder.compile()


def fan(library, size):
    """One router that picks one of many workers."""
    builder = library.StateGraph(State).add_node("gather", node("gather"))
    names = [f"n{index}" for index in range(size - 1)]
    for name in names:
        builder.add_node(name, node(name)).add_edge(name, "gather")
    return builder.add_conditional_edges(library.START, lambda s: s["count"], names).compile()


JOBS = {
    "mermaid": lambda graph: graph.get_graph().draw_mermaid(),
    "ascii": lambda graph: graph.get_graph().draw_ascii(),
    "svg": lambda graph: graph.get_graph().draw_svg(),
    "check": lambda graph: graph.check(),
}


def least(work, clock=time.process_time):
    times = []
    while len(times) < ROUNDS and sum(times) < ENOUGH:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def race_drawings(shape, size, bench):
    libraries = [importlib.import_module(f"{name}.graph") for name in ("stepgraph", "langgraph")]
    ours, theirs = (shape(library, size) for library in libraries)
    # Beyond that size, LangGraph stops tracing and leaves edges out.
    if comparable := size <= 100:
        assert {e[:2] for e in ours.get_graph().edges} == {e[:2] for e in theirs.get_graph().edges}
    for name, job in JOBS.items():
        result = Result(f"{shape.__name__}-{size}: {name}", least(partial(job, ours)))
        if comparable and name in ("mermaid", "ascii"):
            result = result._replace(theirs=least(partial(job, theirs)), target=2)
        yield result


def race_commands(bench):
    def children():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    def timed(*command):
        return least(lambda: subprocess.run(command, check=True, capture_output=True), children)

    source = (
        "from {}.graph import START, StateGraph\n"
        "graph = StateGraph(dict).add_node('a', lambda s: s).add_edge(START, 'a').compile()\n"
    )
    ours = (sys.executable, "-m", "stepgraph")
    peer = PEERS / "langgraph/bin/langgraph"
    theirs = timed(peer, "--help") if peer.exists() else None
    yield Result("stepgraph --help", timed(*ours, "--help"), theirs, target=theirs and 2)
    scripts = {"draw": "graph.get_graph().draw_mermaid()", "run": "graph.invoke({})", "check": None}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "small.py")
        file.write_text(source.format("stepgraph"))
        for name, line in scripts.items():
            theirs = line and timed(sys.executable, "-c", source.format("langgraph") + line)
            yield Result(f"stepgraph {name}", timed(*ours, name, file), theirs, target=theirs and 2)
