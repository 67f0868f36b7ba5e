"""What is read from a function's source."""

import argparse
import enum
import functools
import inspect
import logging
import random
import runpy
import tarfile
from dataclasses import dataclass
from typing import Literal, cast

import pytest

from stepgraph.checks.source.reading import read_node, read_router
from stepgraph.engine.action import Action
from stepgraph.graph import END
from stepgraph.types import Command, Send

A = "a"
ROUTES = {"one": "a", "two": "b"}
OFF = False
current = "zzz"
CASES = []


class Step(enum.StrEnum):
    A = "a"
    B = "b"


class Plain(enum.Enum):
    B = "b"


def gotos(function, read=read_node):
    """The targets, with "?" for an unknown one and "*" for an unreadable result."""
    reading = read(Action(function))
    names = {target.name for outcome in reading.outcomes for target in outcome.targets}
    unknown = any(outcome.unknown for outcome in reading.outcomes)
    return names | set("?" * unknown) | set("*" * reading.opaque)


def goes(*expected):
    def register(function):
        CASES.append(pytest.param(function, set(expected), id=function.__name__))
        return function

    return register


@goes("a", "b", END)
def branches(state):
    if state["kind"]:
        return Command(goto=A if state["count"] else Step.B)
    return Command(goto=END)


@goes("a", "b")
async def variable(state):
    target = "a"
    if state["kind"]:
        target = Plain.B.value
    return Command[Literal["a", "b"]](goto=cast(str, target))


@goes("b")
def overwritten(state):
    target = "zzz"
    target = "b"
    return Command(goto=target)


@goes("a", END)
def sentinel_replaced(state):
    target = "FINISH" if state["kind"] else "a"
    if target == "FINISH":
        target = END
    return Command(goto=target)


@goes("a", "b")
def sentinel_returns_early(state):
    target = ROUTES.get(state["kind"], "none")
    if target not in ("a", "b"):
        return {}
    return Command(goto=target)


@goes("a", "b")
def vetted_input(state):
    if (choice := state["kind"]) in ("a", "b"):
        return Command(goto=choice)
    return None


@goes("a", "?")
def partly_unknown(state):
    return Command(goto=state["kind"] or "a")


@goes("a")
def nested_function_is_not_the_node(state):
    def inner():
        return Command(goto="zzz")

    unused = lambda: Command(goto="zzz")  # noqa: E731
    print(inner, unused)
    return Command(goto="a")


def go(target, **update):
    return Command(goto=target, update=update)


@goes("b")
def through_a_helper(state):
    go("zzz")
    return go("b", count=1)


@goes("a", "b")
def sends(state):
    return Command(goto=[Send("a", item) for item in state["items"]] + [Send(node="b", arg=1)])


@goes("a", "b")
def appended(state):
    targets = []
    for item in state["items"]:
        if item:
            targets.append("a")
            continue
        targets += ["b"]
    return Command(goto=targets)


@goes("a", "b", "c")
def caught(state):
    try:
        target = "a"
        int(state["kind"])
        target = "b"
    except ValueError:
        return [Command(goto=target), Command(goto="c")]
    return Command(goto=target)


@goes("a", "b")
def matched(state):
    match state["kind"]:
        case "x" | "y":
            target = "a"
        case _:
            target = "b"
    return Command(goto=target)


@goes("a", "b")
def next_round(state):
    target = "a"
    while True:
        if state["kind"]:
            return Command(goto=target)
        target = "b"


@goes("to_a", "to_b")
def formatted(state):
    return Command(goto=f"to_{random.choice(['a', 'b'])}")


@goes("?")
def changing_global(state):
    global current
    previous, current = current, state["kind"]
    return Command(goto=previous)


@goes("?")
def changed_by_a_closure(state):
    target = "zzz"

    def choose():
        nonlocal target
        target = state["kind"]

    choose()
    return Command(goto=target)


@goes("?")
def changed_by_a_helper(state):
    state["kind"] = "zzz"
    random.shuffle(state)
    return Command(goto=state["kind"])


@goes("a")
def appended_inside_a_dict(state):
    arguments = {"goto": []}
    arguments["goto"].append("a")
    return Command(**arguments)


@goes("a")
def switched_off(state):
    if OFF:
        return Command(goto="zzz")
    return Command(goto="a")


@goes("a")
def local_import(state):
    from stepgraph.types import Command as Go

    return Go(goto="a")


@goes("*")
def spread_arguments(state):
    return Command(**state["items"][0])


@goes("*")
def unreadable(state):
    return state["model"].invoke(state)


@goes()
def unreadable_but_annotated(state) -> dict:
    return state["model"].invoke(state)


@goes()
def hands_state_back(state):
    return state


@goes("a", "*")
def recursive(state):
    return recursive(state) if state["kind"] else Command(goto="a")


def as_goto(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return Command(goto=function(*args, **kwargs))

    return wrapper


@goes("a")
@as_goto
def changed_by_its_decorator(state):
    return "a"


@goes("a")
@functools.singledispatch
def under_a_library_decorator(state):
    return Command(goto="a")


@pytest.mark.parametrize(("function", "expected"), CASES)
def test_gotos(function, expected):
    assert gotos(function) == expected


def test_lambdas_on_one_line_are_told_apart():
    first, second = (lambda s: Command(goto="a")), (lambda s: Command(goto="b"))
    assert (gotos(first), gotos(second)) == ({"a"}, {"b"})
    assert gotos((lambda to: lambda s: Command(goto=to))("c")) == {"c"}


def test_closures_defaults_and_partials():
    def make(kind):
        def node(state, last="c"):
            return Command(goto="a" if kind == "first" else last)

        return node

    assert gotos(make("first")) == {"a"}
    assert gotos(make("other")) == {"c"}
    assert gotos(functools.partial(make("other"), last="d")) == {"d"}


def test_methods_read_settled_attributes_and_run_no_property():
    @dataclass
    class Desk:
        onward: str
        moving: str = "zzz"

        def __call__(self, state):
            return self.leave()

        def leave(self):
            return Command(goto=self.onward)

        def wander(self, state):
            target, self.moving = self.moving, state["kind"]
            return Command(goto=target)

        @property
        def costly(self):
            raise AssertionError("a property ran")

        def compute(self, state):
            return Command(goto=self.costly)

    desk = Desk("a")
    assert [gotos(node) for node in (desk, desk.wander, desk.compute)] == [{"a"}, {"?"}, {"?"}]


def test_function_without_source():
    names = {"Command": Command}
    exec("def routes(s): return Command(goto='a')\ndef plain(s): return {'n': len(s)}", names)
    assert (gotos(names["routes"]), gotos(names["plain"])) == ({"*"}, set())


def test_values_that_double_at_every_line_are_given_up_on(tmp_path):
    lines = ["def node(state):", "a = [state]", *["a = [a, a]", "a.append(a)"] * 60, "return a"]
    (path := tmp_path / "doubling.py").write_text("\n    ".join(lines))
    assert gotos(runpy.run_path(str(path))["node"]) == {"*"}


def test_router_returns():
    assert gotos(lambda state: ROUTES[state["kind"]], read_router) == {"a", "b"}
    assert gotos(lambda state: ["a", Send("b", 1)], read_router) == {"a", "b"}
    assert gotos(lambda state: state["kind"], read_router) == {"?"}


@pytest.mark.parametrize("module", [argparse, inspect, logging, tarfile])
def test_any_python_can_be_read(module):
    classes = [value for value in vars(module).values() if inspect.isclass(value)]
    found = [f for holder in (module, *classes) for f in vars(holder).values()]
    readings = [read_node(Action(f)) for f in found if inspect.isfunction(f)]
    assert len(readings) > 50
    assert not any(outcome.targets for reading in readings for outcome in reading.outcomes)
