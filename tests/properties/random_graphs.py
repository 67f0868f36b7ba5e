"""Random graphs as data, which either engine can build.

They steer clear of the listed differences from LangGraph: names sort in the order that nodes are
added, a node with a goto has no static edge, the one key that subgraphs share is a union, a graph
has `Send`s or deferred nodes but not both (LangGraph does not defer until `Send`s are done), and
LangGraph is given a pure reducer where stepgraph's works in place.
"""

import operator
import zlib
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Annotated, TypedDict

from hypothesis import strategies as st

START, END = "__start__", "__end__"
FUEL = 9
"""After this many node runs, routers and gotos lead to END."""


@dataclass(frozen=True)
class Sent:
    node: str


@dataclass(frozen=True)
class Node:
    name: str
    writes: tuple[str, ...] = ()
    edges: tuple[str, ...] = ()
    gotos: tuple[tuple[str | Sent, ...], ...] = ()
    """Lists of targets, of which the state picks one. So are `routes`."""
    routes: tuple[tuple[str | Sent, ...], ...] = ()
    defer: bool = False
    questions: int = 0
    calls: "Shape | None" = None
    subgraph: "Shape | None" = None


@dataclass(frozen=True)
class Shape:
    nodes: tuple[Node, ...]
    entries: tuple[str, ...]
    entry_routes: tuple[tuple[str | Sent, ...], ...] = ()
    joins: tuple[tuple[tuple[str, ...], str], ...] = ()
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()


def _one_in(n):
    return st.sampled_from([False] * (n - 1) + [True])


def _some(items, least=0, most=2):
    if not items:
        return st.just(())
    return st.lists(st.sampled_from(items), min_size=least, max_size=most, unique=True).map(tuple)


def _choices(targets):
    choice = st.lists(st.sampled_from(targets), min_size=1, max_size=3).map(tuple)
    return st.lists(choice, min_size=1, max_size=2).map(tuple)


_WRITES = st.sampled_from(["log", "bag", "say"] * 5 + ["last", "reset", "refill"])


@st.composite
def shapes(draw, *, pauses=False, depth=0):
    names = [f"{'nmk'[depth]}{i}" for i in range(draw(st.integers(1, 3 if depth else 6)))]
    defers = draw(_one_in(3))
    choices = _choices([*names, END, *(() if defers else map(Sent, names))])

    def maybe(n, strategy, otherwise=()):
        return draw(strategy) if draw(_one_in(n)) else otherwise

    nodes = []
    for index, name in enumerate(names):
        inner = (
            maybe(5 + 4 * depth, shapes(pauses=pauses, depth=depth + 1), None)
            if depth < 2
            else None
        )
        as_node = bool(inner) and draw(st.booleans())
        gotos = () if as_node else maybe(4, choices)
        onward = names if draw(_one_in(12)) and not depth else names[index + 1 :]
        node = Node(
            name,
            writes=draw(st.lists(_WRITES, max_size=3, unique=True).map(tuple)),
            edges=() if gotos else draw(_some(onward, least=draw(st.sampled_from([1, 1, 0])))),
            gotos=gotos,
            routes=maybe(3, _choices([*names[index + 1 :], END]) if as_node else choices),
            defer=defers and draw(_one_in(3)),
            questions=maybe(4, st.integers(1, 2), 0) if pauses else 0,
            calls=None if as_node else inner,
            subgraph=inner if as_node else None,
        )
        nodes.append(node)
    sources = [node.name for node in nodes if not node.gotos]
    joins = []
    for _ in range(draw(st.integers(0, 2)) if len(sources) > 1 else 0):
        joined = tuple(sorted(draw(_some(sources, 2, 3))))
        if later := [name for name in names if name > joined[0] and name not in joined]:
            joins.append((joined, draw(st.sampled_from(later))))
    return Shape(
        tuple(nodes),
        entries=draw(_some(names, least=1)),
        entry_routes=maybe(6, choices),
        joins=tuple(dict.fromkeys(joins)),
        before=maybe(4, _some(names)) if pauses else (),
        after=maybe(4, _some(names)) if pauses else (),
    )


def _union(held, write):
    return sorted({*held, *write})


def _extend(held, write):
    held.extend(write)
    return held


@cache
def _schema(engine, depth):
    keys = {
        f"ticks{depth}": Annotated[int, operator.add],
        f"log{depth}": Annotated[list, operator.add],
        f"bag{depth}": Annotated[list, _extend if engine == "stepgraph" else operator.add],
        f"last{depth}": str,
        "seen": Annotated[list, _union],
    }
    return TypedDict(f"State{depth}", keys)


def _digest(state):
    return zlib.crc32(repr(sorted(state.items())).encode()) % 1000


def build(engine, shape, *, awaits=False, depth=0, **options):
    """Compile `shape`. Every write depends on all that its node saw, so no slip stays hidden."""
    types = import_module(f"{engine}.types")
    get_writer = import_module(f"{engine}.config").get_stream_writer
    builder = import_module(f"{engine}.graph").StateGraph(_schema(engine, depth))
    ticks, log, bag, last = (f"{key}{depth}" for key in ("ticks", "log", "bag", "last"))

    def pick(choices, state):
        if state[ticks] > FUEL // (depth + 1):
            return END
        targets = [
            types.Send(t.node, {ticks: state[ticks] + 4, "seen": state["seen"], last: str(i)})
            if isinstance(t, Sent)
            else t
            for i, t in enumerate(choices[_digest(state) % len(choices)])
        ]
        return targets if len(targets) > 1 else targets[0]

    def finish(node, state, called):
        mark = f"{node.name}:{_digest(state)}:{_digest(called)}"
        for number in range(node.questions):
            mark += types.interrupt(f"{mark}?{number}")
        update = {ticks: 1, "seen": [mark] if depth else []}
        for write in node.writes:
            if write == "say":
                get_writer()(mark)
            else:
                key, value = {
                    "log": (log, [mark]),
                    "bag": (bag, [mark]),
                    "last": (last, mark),
                    "reset": (log, types.Overwrite([mark])),
                    "refill": (bag, types.Overwrite([mark])),
                }[write]
                update[key] = value
        return types.Command(update=update, goto=pick(node.gotos, state)) if node.gotos else update

    def action(node):
        inner = node.subgraph or node.calls
        inner = inner and build(engine, inner, awaits=awaits, depth=depth + 1)

        def run(state):
            return finish(node, state, inner.invoke({"seen": state["seen"]}) if inner else {})

        async def arun(state):
            called = await inner.ainvoke({"seen": state["seen"]}) if inner else {}
            return finish(node, state, called)

        return inner if node.subgraph else arun if awaits else run

    def router(choices):
        # LangGraph also shows a router the undeclared keys of its node's output.
        own = (ticks, log, bag, last, "seen")
        return lambda state: pick(choices, {key: state[key] for key in own if key in state})

    for node in shape.nodes:
        builder.add_node(node.name, action(node), defer=node.defer)
    for node in (Node(START, edges=shape.entries, routes=shape.entry_routes), *shape.nodes):
        for target in node.edges:
            builder.add_edge(node.name, target)
        if node.routes:
            builder.add_conditional_edges(node.name, router(node.routes))
    for sources, target in shape.joins:
        builder.add_edge(list(sources), target)
    stops = {"interrupt_before": list(shape.before), "interrupt_after": list(shape.after)}
    return builder.compile(**stops, **options)
