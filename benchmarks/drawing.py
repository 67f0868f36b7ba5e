"""Drawing beside LangGraph, and the time of a check and of the command line.

    python -m benchmarks.drawing [NODES ...]

Each drawing starts from a compiled graph and includes `get_graph()`. A figure is the least CPU time
of a few rounds. LangGraph's ASCII drawing needs grandalf; it has no SVG and no check.
"""

import importlib
import importlib.util
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TypedDict

ROUNDS = 3
SLOW = 2.0
"""Seconds after which one round is enough."""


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
    while len(times) < ROUNDS and sum(times) < SLOW:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def show(label, ours, theirs=None):
    beside = f"{theirs * 1000:10.1f} ms {theirs / ours:7.1f}x" if theirs else ""
    print(f"{label:28}{ours * 1000:10.1f} ms{beside}", flush=True)


def race_drawings(sizes):
    libraries = [importlib.import_module(f"{name}.graph") for name in ("stepgraph", "langgraph")]
    shared = {"mermaid", "ascii"} if importlib.util.find_spec("grandalf") else {"mermaid"}
    for shape in (ladder, fan):
        for size in sizes:
            ours, theirs = (shape(library, size) for library in libraries)
            for name, job in JOBS.items():
                label, own = f"{shape.__name__} of {size}, {name}", least(lambda: job(ours))  # noqa: B023
                try:
                    show(label, own, least(lambda: job(theirs)) if name in shared else None)  # noqa: B023
                except RecursionError:
                    show(f"{label} (peer fails)", own)
            if size <= 100:  # beyond that, LangGraph stops tracing and leaves edges out
                assert {e[:2] for e in ours.get_graph().edges} == {
                    e[:2] for e in theirs.get_graph().edges
                }


def race_commands():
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
    peer = shutil.which("langgraph", path=Path(sys.executable).parent)
    show("--help", timed(*ours, "--help"), peer and timed(peer, "--help"))
    scripts = {"draw": "graph.get_graph().draw_mermaid()", "run": "graph.invoke({})", "check": None}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "small.py")
        file.write_text(source.format("stepgraph"))
        for name, line in scripts.items():
            theirs = line and timed(sys.executable, "-c", source.format("langgraph") + line)
            show(f"{name}, beside a script", timed(*ours, name, file), theirs)


if __name__ == "__main__":
    race_drawings([int(size) for size in sys.argv[1:]] or [10, 100, 1000])
    race_commands()
