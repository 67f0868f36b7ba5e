import pickle
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NotRequired, TypedDict

import pytest
from pydantic import BaseModel

from stepgraph import END, START, Command, Send, StateGraph, interrupt
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.errors import BadOutputError, ContextError, InvalidUpdateError, RuleError
from stepgraph.rules import RULES
from tests.support.graphs import Count, Trail, line, mark, thread


def declares(state) -> Command[Literal["other"]]:
    return Command(goto="last")


def assigns(state):
    state["n"] = 5
    return END


def swallows(state):
    try:
        interrupt("sure?")
    except Exception:
        return


def with_others(node):
    builder = line(Count, first=node)
    return builder.add_node("other", lambda state: None).add_node("last", lambda state: None)


MISTAKES = {
    "dead-end": (with_others(lambda state: Command(goto="othre")), "othre"),
    "undeclared-goto": (with_others(declares), "last"),
    "double-dispatch": (with_others(lambda s: Command(goto=END)).add_edge("first", "last"), "last"),
    "unknown-key": (with_others(lambda state: {"m": 1}), "m"),
    "wrong-type": (with_others(lambda state: {"n": "hunter2"}), "n"),
    "router-write": (with_others(lambda state: None).add_conditional_edges("first", assigns), "n"),
    "swallowed-interrupt": (with_others(swallows), None),
}


@pytest.mark.parametrize("rule", MISTAKES)
def test_a_rule_names_the_mistake_and_can_be_waived(via, rule):
    builder, key = MISTAKES[rule]
    with pytest.raises(RuleError, match=rule) as caught:
        via.invoke(builder.compile(), {"n": 0})
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.rule, error.node, error.key) == (rule, "first", key)
    assert str(error) == str(caught.value)
    assert "hunter2" not in str(error)
    assert "n" in via.invoke(builder.compile(allow={rule}), {"n": 0})
    with pytest.raises(RuleError, match=rule):
        via.invoke(builder.compile(allow=RULES - {rule}), {"n": 0})


def test_waiving_an_unknown_rule_is_refused():
    with pytest.raises(ValueError, match="did you mean 'dead-end'"):
        line(a=mark("a")).compile(allow={"deadend"})


@pytest.mark.parametrize("choice", [Send("nowhere", 1), None, ["other", "nowhere"], {}])
def test_every_kind_of_route_can_be_a_dead_end(via, choice):
    builder = with_others(lambda state: None).add_conditional_edges("first", lambda state: choice)
    with pytest.raises(RuleError, match="dead-end"):
        via.invoke(builder.compile(), {"n": 0})


def test_an_edge_to_no_node_fails_at_compile_with_a_suggestion():
    with pytest.raises(ValueError, match="did you mean 'other'") as caught:
        with_others(lambda state: None).add_edge("first", "othre").compile()
    assert caught.value.rule == "dead-end"


def test_nodes_may_be_named_by_a_string_enum(via):
    class Name(StrEnum):
        ONE = "one"
        TWO = "two"

    def one(state) -> Command[Literal[Name.TWO]]:
        return Command(goto=Name.TWO)

    builder = StateGraph(Trail).add_node(Name.ONE, one).add_node(Name.TWO, mark("two"))
    graph = builder.add_edge(START, Name.ONE).compile(InMemorySaver())
    assert via.invoke(graph, {}, thread()) == {"trail": ["two"]}


def test_a_goto_in_the_parent_is_no_double_dispatch_in_the_child(via):
    leave = Command(graph=Command.PARENT, goto="after")
    child = line(leave=lambda state: leave, never=mark("never")).compile()
    graph = line(child=child).add_node("after", mark("after")).compile()
    assert via.invoke(graph, {}) == {"trail": ["after"]}


@pytest.mark.parametrize(("annotation", "value"), [(float, 1), (int, None), (list[int], ["a"])])
def test_only_the_outer_type_is_checked_and_nothing_is_coerced(via, annotation, value):
    graph = line(TypedDict("Box", {"x": annotation}), put=lambda state: {"x": value}).compile()
    assert via.invoke(graph, {})["x"] is value


@pytest.mark.parametrize(
    "schema", [Count, dataclass(type("D", (), {"__annotations__": {"n": int}}))]
)
def test_a_router_write_is_found_in_any_kind_of_state(via, schema):
    def router(state):
        state.update(n=2) if isinstance(state, dict) else setattr(state, "n", 2)
        return END

    builder = line(schema, a=lambda state: None).add_conditional_edges("a", router)
    with pytest.raises(RuleError, match="router-write"):
        via.invoke(builder.compile(), {"n": 1})


def test_a_returned_string_is_told_about_command(via):
    with pytest.raises(InvalidUpdateError, match=r"Command\(goto"):
        via.invoke(line(a=lambda state: "b").compile(), {})


class Report(TypedDict):
    rows: list[dict[str, int]]
    remark: NotRequired[str]


def reporting(node):
    return StateGraph(Report, output_schema=Report).add_node("a", node).add_edge(START, "a")


def test_bad_output_carries_the_output(via):
    with pytest.raises(BadOutputError, match=r"rows\[1\]") as caught:
        via.invoke(reporting(lambda state: {"rows": [{}, {"a": "b"}]}).compile(), {})
    assert pickle.loads(pickle.dumps(caught.value)).output == {"rows": [{}, {"a": "b"}]}


def test_a_paused_run_owes_no_output(via):
    graph = reporting(lambda state: {"rows": interrupt("rows?")}).compile(InMemorySaver())
    assert list(via.invoke(graph, {}, thread())) == ["__interrupt__"]
    assert via.invoke(graph, Command(resume=[]), thread()) == {"rows": []}
    with pytest.raises(RuleError, match="nothing-to-resume"):
        via.invoke(graph, Command(resume=[]), thread())


@dataclass
class AsClass:
    user: str


class AsDict(TypedDict):
    user: str


class AsModel(BaseModel):
    user: str


@pytest.mark.parametrize("schema", [AsClass, AsDict, AsModel])
@pytest.mark.parametrize("context", [None, {}, {"user": 5}, "text"])
def test_absent_context_is_found_before_any_node_runs(via, schema, context):
    ran = []
    inner = line(context_schema=schema, inner=ran.append).compile()
    for graph in (inner, line(first=ran.append, inner=inner).compile()):
        with pytest.raises(ContextError, match="absent-context"):
            via.invoke(graph, {}, context=context)
    assert not ran


def test_an_optional_context_may_be_absent(via):
    graph = line(context_schema=AsClass | None, a=lambda s, runtime: {"trail": [runtime.context]})
    assert via.invoke(graph.compile(), {}) == {"trail": [None]}
    assert via.invoke(graph.compile(), {}, context={"user": "u"}) == {"trail": [AsClass("u")]}
