"""An exception reaches the caller as itself, however unusual its class."""

from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest

from stepgraph.checkpoint.memory import InMemorySaver
from tests.support.graphs import fan, line, mark, thread


@dataclass(frozen=True)
class FrozenError(Exception):
    pass


class FalsyError(Exception):
    def __bool__(self):
        return False


class UnprintableError(Exception):
    def __str__(self):
        raise AttributeError


@pytest.fixture(params=[FrozenError, FalsyError, UnprintableError])
def kind(request):
    return request.param


def raising(kind):
    def fail(*args):
        raise kind

    return fail


@pytest.mark.parametrize("call", ["invoke", "stream"])
@pytest.mark.parametrize("siblings", [{}, {"other": mark("other")}])
def test_from_a_node(via, kind, call, siblings):
    graph = fan(fail=raising(kind), **siblings).compile(InMemorySaver())
    with pytest.raises(kind):
        getattr(via, call)(graph, {}, thread())
    assert kind.__name__ in graph.get_state(thread()).tasks[0].error


def test_from_a_reducer(via, kind):
    class Fussy(TypedDict):
        trail: Annotated[list, raising(kind)]

    with pytest.raises(kind):
        via.invoke(line(Fussy, a=mark("a")).compile(), {})


def test_a_failed_task_shows_no_result():
    builder = line(a=mark("a")).add_conditional_edges("a", raising(FalsyError))
    events = []
    with pytest.raises(FalsyError):
        events.extend(builder.compile().stream({}, stream_mode="tasks"))
    assert events[-1]["result"] == {}
