"""Each static rule: the faults that it finds, and the right programs that it leaves alone."""

import linecache
import sqlite3
from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

import pytest
from pydantic import BaseModel, SecretStr

from stepgraph.channels import UntrackedValue
from stepgraph.checks import check
from stepgraph.errors import RuleError
from stepgraph.graph import END, START
from stepgraph.types import Command, Send
from tests.support.shapes import State, build, idle

CACHING = False


def faults(graph):
    return sorted((f.rule, f.node, f.key) for f in check(graph))


def line_of(finding):
    return linecache.getline(finding.file, finding.line).strip()


def answers(state):
    return {"answer": "yes"}


def maybe_answers(state):
    return {"answer": "yes"} if state["kind"] else {}


class Opaque:
    def invoke(self, input, config): ...
    async def ainvoke(self, input, config): ...


def test_all_faults_come_at_once_each_with_its_line_and_fix():
    def triage(state) -> Command[Literal["billing"]]:
        if state["kind"] == "a":
            return Command(goto="biling")
        if state["kind"] == "b":
            return Command(goto="audit")
        return Command(goto="billing", update={"anwser": 1})

    found = check(build("triage>log", triage=triage, billing=idle, audit=idle, lost=idle))
    by_rule = {finding.rule: finding for finding in found}
    assert sorted(by_rule) == [
        "dead-end",
        "double-dispatch",
        "undeclared-goto",
        "unknown-key",
        "unreachable-node",
    ]
    assert len(found) == 5
    assert line_of(by_rule["dead-end"]) == 'return Command(goto="biling")'
    assert line_of(by_rule["undeclared-goto"]) == 'return Command(goto="audit")'
    assert "did you mean 'answer'" in by_rule["unknown-key"].message
    assert by_rule["double-dispatch"].fix.startswith("Remove that edge")
    assert all(finding.message and finding.fix for finding in found)


def test_allow_is_honoured():
    builder = build(a=lambda state: {"typo": 1}, lost=idle)
    assert [f.rule for f in builder.compile(allow={"unknown-key"}).check()] == ["unreachable-node"]
    assert builder.compile(allow="all").check() == []
    assert check(builder, allow={"unknown-key", "unreachable-node"}) == []


def test_subgraphs_are_checked_whether_added_or_called():
    inner = build(write=lambda state: {"typo": 1}).compile()
    for node in (inner, lambda state: {"answer": inner.invoke(state)["answer"]}):
        (finding,) = check(build(outer=node))
        assert (finding.subgraph, finding.node) == (("outer",), "write")


class TestRoutes:
    def test_edges_to_no_node(self):
        builder = build(a=idle).add_edge("a", "nowhere").add_edge("nobody", "a")
        assert {f.key for f in check(builder, allow="all")} == {"nowhere", "nobody"}

    def test_router_choices(self):
        builder = build(a=idle, b=idle).add_conditional_edges("a", lambda s: "bb" if s else END)
        assert faults(builder) == [("dead-end", "a", "bb")]

    def test_router_is_held_to_its_path_map(self):
        def route(state):
            return "yes" if state["kind"] else "b" if state["count"] else Send("c", 1)

        builder = build(a=idle, b=idle, c=idle).add_conditional_edges("a", route, {"yes": "b"})
        assert faults(builder) == [("dead-end", "a", "b")]

    def test_a_target_behind_an_unreadable_test_is_no_fault(self):
        def node(state):
            target = "b" if state["kind"] else "later"
            return Command(goto=target if target in state["items"] else END)

        assert faults(build(a=node, b=idle)) == []

    def test_a_placeholder_that_a_flag_keeps_from_being_used(self):
        def node(state):
            found, target = False, "nothing yet"
            if state["kind"]:
                found, target = True, "b"
            return Command(goto=target) if found else None

        assert faults(build(a=node, b=idle)) == []

    def test_undeclared_double_dispatch(self):
        builder = build("a>b", a=lambda state: Command(goto=state["kind"]))
        assert faults(builder) == [("double-dispatch", "a", "b")]

    def test_update_only_command_and_edge_to_end_are_no_double_dispatch(self):
        nodes = {"a": lambda s: Command(update={"count": 1}), "b": lambda s: Command(goto="a")}
        assert faults(build("a>b b>END", **nodes)) == []

    def test_parent_commands_are_judged_in_the_parent(self):
        def inner(target):
            up = Command(graph=Command.PARENT, goto=target, update={"answer": ""})
            return build("x>y", TypedDict("Inner", {"own": int}), x=lambda s: up).compile()

        assert faults(build(a=inner("billing"), billing=idle)) == []
        assert faults(build(a=inner("biling"), billing=idle)) == [("dead-end", "a", "biling")]

    def test_error_handlers_route(self):
        handled = (idle, {"error_handler": lambda state: Command(goto="repair")})
        assert faults(build("a>b", a=handled, repair=idle)) == []

    @pytest.mark.parametrize(
        "node",
        [Opaque(), lambda state: Command(goto=state["kind"]), build(t=Opaque()).compile()],
        ids=["object", "computed", "subgraph"],
    )
    def test_an_unknown_route_may_reach_any_node(self, node):
        assert faults(build(a=node, b=idle)) == []

    def test_a_branch_that_a_setting_turns_off(self):
        def node(state):
            return Command(goto="cache" if CACHING else END)

        assert faults(build(a=node)) == faults(build(a=node, cache=idle)) == []

    def test_a_join_that_waits_for_an_unreachable_node(self):
        assert [node for _, node, _ in faults(build("START>a a+b>c"))] == ["b", "c"]


class TestWrites:
    def test_keys_are_followed_through_variables_and_constructors(self):
        def node(state):
            update = dict(one=1)  # noqa: C408
            if state["kind"]:
                update["two"] = 2
            update.update(three=3)
            return {**update, **State(four=4)} | {"answer": ""}

        assert {key for _, _, key in faults(build(a=node))} == {"one", "two", "three", "four"}

    def test_dicts_that_are_not_returned_are_not_writes(self):
        def request():
            return {"url": "x"}

        def node(state):
            update = {"scratch": request(), "answer": ""}
            update.pop("scratch")
            return update if state["kind"] else {"items": [{"role": "user"}]}

        assert faults(build(a=node)) == []

    def test_private_keys_and_keyless_state(self):
        private = (idle, {"input_schema": TypedDict("Private", {"secret": str})})
        assert faults(build("a>b", a=lambda state: {"secret": ""}, b=private)) == []
        assert faults(build(schema=dict, a=lambda state: {"any": 1})) == []

    def test_literal_of_the_wrong_type(self):
        builder = build(a=lambda state: {"count": "3", "answer": None, "items": [], "notes": ()})
        assert faults(builder) == [("wrong-type", "a", "count")]

    def test_router_write(self):
        def assigns(state):
            state["count"] += 1
            return END

        def assigns_to_a_copy(state):
            state = dict(state)
            state["count"] = 1
            return END

        builder = build(a=idle).add_conditional_edges("a", assigns_to_a_copy)
        assert faults(builder) == []
        builder.add_conditional_edges("a", assigns)
        assert faults(builder) == [("router-write", "a", "count")]


class TestParallelWrites:
    @pytest.mark.parametrize(
        "edges", ["a>b a>c", "START>b START>c", "a>x a>y x>b y>c", "a>x a>y x+y>b y>c"]
    )
    def test_found_where_the_run_fails(self, edges):
        builder = build(edges, b=answers, c=answers)
        assert [(f.rule, f.key) for f in check(builder)] == [("parallel-write", "answer")]
        with pytest.raises(RuleError, match="parallel-write"):
            builder.compile().invoke({})

    def test_different_steps_reducers_and_deferred_nodes_do_not_collide(self):
        def notes(state):
            return {"notes": ["x"]}

        assert faults(build("a>b a>x x>c", b=answers, c=answers)) == []
        assert faults(build("a>b a>c", b=notes, c=notes)) == []
        assert faults(build("a>b a>c", b=answers, c=(answers, {"defer": True}))) == []

    def test_two_occasional_writers_may_take_turns(self):
        assert faults(build("a>b a>c", b=maybe_answers, c=maybe_answers)) == []
        assert len(faults(build("a>b a>c", b=answers, c=maybe_answers))) == 1

    def test_only_targets_chosen_together_are_parallel(self):
        def routed(router):
            return faults(build(a=idle, b=answers, c=answers).add_conditional_edges("a", router))

        def one_by_one(state):
            targets = []
            if state["kind"] == "b":
                targets.append("b")
            if state["kind"] == "c":
                targets.append("c")
            return targets

        assert routed(lambda state: "b" if state["kind"] else "c") == routed(one_by_one) == []
        assert routed(lambda s: [Send(name, 1) for name in ("b", "c") if name == s["kind"]]) == []
        assert routed(lambda state: ["b", "c"]) == [("parallel-write", "c", "answer")]

    def test_sends_to_one_node(self):
        def looped(state):
            sends = []
            for item in state["items"]:
                sends.append(Send("b", item))
            return sends

        def routed(router):
            return faults(build(a=idle, b=answers).add_conditional_edges("a", router))

        expected = [("parallel-write", "b", "answer")]
        assert routed(lambda s: [Send("b", i) for i in s["items"]]) == routed(looped) == expected
        assert routed(lambda state: [Send("b", 1)]) == []

    def test_nodes_that_hand_the_whole_state_back(self):
        def echo(state):
            return {**state, "notes": [state["kind"]]}

        assert faults(build("a>b a>c", b=echo, c=echo)) == [("parallel-write", "c", "kind")]

    def test_subgraphs_write_what_their_nodes_write(self):
        writing, silent = build(x=answers).compile(), build(x=idle).compile()
        assert len(faults(build("a>b a>c", b=writing, c=writing))) == 1
        assert faults(build("a>b a>c", b=writing, c=silent)) == []


class TestUnevenBranches:
    def test_found_where_the_node_runs_twice(self):
        builder = build("a>b a>c c>c2 b>d c2>d d>e", d=lambda state: {"notes": ["d"]})
        (finding,) = check(builder)
        assert (finding.rule, finding.node) == ("uneven-branches", "d")
        assert "add_edge(['b', 'c2'], 'd')" in finding.fix
        assert builder.compile().invoke({}) == {"notes": ["d", "d"]}

    def test_a_decision_that_makes_one_branch_longer(self):
        builder = build("a>b a>c b>d c2>d")
        builder.add_conditional_edges("c", lambda state: "c2" if state["kind"] else "d")
        assert faults(builder) == [("uneven-branches", "d", None)]

    @pytest.mark.parametrize(
        "edges", ["a>b a>c b>d c>d", "a>b a>c c>c2 b+c2>d", "a>b a>c b>d c>d d>a", "a>b b>a b>c"]
    )
    def test_even_branches_joins_and_loops(self, edges):
        assert faults(build(edges)) == []

    def test_deferred_and_exclusive(self):
        assert faults(build("a>b a>c c>c2 b>d c2>d", d=(idle, {"defer": True}))) == []
        builder = build("START>a c>c2 b>d c2>d")
        assert faults(builder.add_conditional_edges("a", lambda s: s["kind"], ["b", "c"])) == []


class Login(BaseModel):
    token: SecretStr | None = None


@dataclass
class Client:
    name: str


class Held(TypedDict):
    logins: list[Login]
    db: sqlite3.Connection
    customer: Client
    reply: dict | BaseModel
    scratch: Annotated[sqlite3.Connection, UntrackedValue]


def test_secrets_and_clients_in_state():
    found = check(build(schema=Held, a=idle))
    assert [line_of(f) for f in found] == ["logins: list[Login]", "db: sqlite3.Connection"]
    assert all(f.rule == "secret-in-state" and "context" in f.fix for f in found)


def test_a_graph_with_no_entry():
    builder = build(a=idle)
    builder.edges.clear()
    assert faults(builder) == [("dead-end", START, None)]
