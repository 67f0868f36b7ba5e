import gc
import operator
import weakref
from dataclasses import dataclass, field
from itertools import count
from typing import Annotated, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from stepgraph import END, START, Command, Overwrite, StateGraph
from stepgraph.channels import EphemeralValue, Topic, UntrackedValue
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.errors import GraphRecursionError, InvalidUpdateError, RuleError
from stepgraph.managed import IsLastStep, RemainingSteps
from tests.support.graphs import Count, Trail, fan, line, mark, thread


class Tally(Trail):
    total: Annotated[int, operator.add]
    label: str


@dataclass
class Basket:
    items: Annotated[list, operator.add] = field(default_factory=lambda: ["bag"])
    label: str = "new"


class Order(BaseModel):
    items: Annotated[list[str], operator.add] = Field(default_factory=lambda: ["bag"])
    label: str = "new"


@pytest.mark.parametrize("schema", [Basket, Order])
def test_a_reducer_starts_from_its_default_unless_the_input_gives_the_key(via, schema):
    graph = line(schema, add=lambda state: {"items": [state.label]}).compile()
    assert via.invoke(graph, {})["items"] == ["bag", "new"]
    assert via.invoke(graph, {"items": ["box"]})["items"] == ["box", "new"]


def test_returning_the_state_adds_nothing_to_itself(via):
    def relabel(state):
        state["label"] = "seen"
        return state

    def spread(state):
        return {**state, "total": 1}

    graph = line(Tally, relabel=relabel, spread=spread).compile()
    out = via.invoke(graph, {"trail": ["in"], "total": 5})
    assert out == {"trail": ["in"], "total": 6, "label": "seen"}


@pytest.mark.parametrize("schema", [Basket, Order])
def test_an_item_appended_in_place_and_returned_is_kept_once(via, schema):
    def append(state):
        state.items.append("pen")
        return state

    assert via.invoke(line(schema, append=append).compile(), {})["items"] == ["bag", "pen"]


def test_an_in_place_reducer_reaches_neither_the_input_nor_earlier_events(via):
    class Log(TypedDict):
        trail: Annotated[list, operator.iadd]

    given = {"trail": ["in"]}
    seen = via.stream(line(Log, a=mark("a"), b=mark("b")).compile(), given, stream_mode="values")
    assert [values["trail"] for values in seen] == [["in"], ["in", "a"], ["in", "a", "b"]]
    assert given == {"trail": ["in"]}


def test_each_write_is_reduced_once_before_a_router(via):
    reduced = []

    def add(left, right):
        reduced.append(right)
        return left + right

    builder = line(TypedDict("Sum", {"n": Annotated[int, add]}), one=lambda state: {"n": 1})
    builder.add_conditional_edges("one", lambda state: END if state["n"] > 11 else "one")
    assert via.invoke(builder.compile(), {"n": 10}) == {"n": 12}
    assert reduced == [10, 1, 1]


@pytest.mark.parametrize("write", [Overwrite(["only"]), {"__overwrite__": ["only"]}])
def test_overwrite_bypasses_the_reducer(via, write):
    graph = fan(a=mark("a"), reset=lambda state: {"trail": write}).compile()
    assert via.invoke(graph, {"trail": ["in"]}) == {"trail": ["only"]}


def test_one_node_cannot_write_a_plain_key_twice(via):
    twice = [Command(update={"n": 1}), Command(update={"n": 2})]
    with pytest.raises(InvalidUpdateError, match="'both' writes it twice"):
        via.invoke(line(Count, both=lambda state: twice).compile(), {"n": 0})


def test_a_reducers_error_names_its_key(via):
    with pytest.raises(TypeError) as caught:
        via.invoke(line(bad=lambda state: {"trail": "text"}).compile(), {"trail": []})
    assert "In the reducer of key 'trail'." in caught.value.__notes__


def test_a_nodes_own_schema_adds_private_keys(via):
    class Scratch(TypedDict):
        draft: str

    def finish(state: Scratch):
        assert state == {"draft": "d"}
        return {"n": 1}

    graph = line(Count, write=lambda state: {"draft": "d"}, finish=finish).compile()
    assert via.invoke(graph, {"n": 0, "draft": "smuggled"}) == {"n": 1}


def test_two_schemas_cannot_give_a_key_different_reducers():
    class Other(TypedDict):
        trail: Annotated[list, operator.or_]

    with pytest.raises(ValueError, match="different reducers"):
        StateGraph(Trail, input_schema=Other)


def test_a_key_may_have_either_type_that_its_schemas_declare(via):
    builder = StateGraph(Count, input_schema=TypedDict("Typed", {"n": str}))
    builder.add_node("parse", lambda state: {"n": int(state["n"])}).add_edge(START, "parse")
    assert via.invoke(builder.compile(), {"n": "7"}) == {"n": 7}


def test_channels_last_as_long_as_they_say(via):
    class Passing(Trail):
        flash: NotRequired[Annotated[str, EphemeralValue]]
        news: Annotated[list, Topic(str, accumulate=True)]
        handle: Annotated[object, UntrackedValue]

    def look(state):
        return {"trail": [state.get("flash")], "news": "b"}

    first = {"flash": "now", "news": ["a"], "handle": object()}
    graph = line(Passing, set=lambda state: first, one=look, two=look).compile(InMemorySaver())
    out = via.invoke(graph, {}, thread())
    assert out.pop("handle") is first["handle"]
    assert out == graph.get_state(thread()).values == {"trail": ["now", None], "news": [*"abb"]}


def test_remaining_steps_lets_a_loop_stop_in_time(via):
    class Looping(Trail):
        left: RemainingSteps
        last: IsLastStep

    builder = line(Looping, go=lambda state: {"trail": [(state["left"], state["last"])]})
    builder.add_conditional_edges("go", lambda state: END if state["last"] else "go")
    out = via.invoke(builder.compile(), {}, {"recursion_limit": 4})
    assert out == {"trail": [(3, False), (2, False), (1, True)]}


@pytest.mark.parametrize("limit", [5, 128, 300])
def test_the_recursion_limit_names_the_node_that_is_due(via, limit):
    steps = count()
    builder = line(Count, spin=lambda state: {"n": next(steps)}).add_edge("spin", "spin")
    with pytest.raises(GraphRecursionError, match=f"limit of {limit} .* 'spin'"):
        via.invoke(builder.compile(), {"n": 0}, {"recursion_limit": limit})
    assert next(steps) == limit


class Account(BaseModel):
    name: str = ""
    low: int = 0
    high: int = 10

    @field_validator("name")
    @classmethod
    def greet(cls, name):
        return f"dear {name}"

    @model_validator(mode="after")
    def ordered(self):
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


def test_a_validator_is_not_fed_its_own_output(via):
    graph = line(Account, a=lambda s: {"low": 1}, b=lambda s: s, c=lambda s: {"high": "7"})
    assert via.invoke(graph.compile(), {"name": "firm"}) == {
        "name": "dear firm",
        "low": 1,
        "high": 7,
    }


def test_a_model_is_validated_on_the_writes_of_a_whole_step(via):
    graph = fan(Account, low=lambda s: {"low": 50}, high=lambda s: {"high": 60}).compile()
    assert via.invoke(graph, {}) == {"low": 50, "high": 60}


def test_an_invalid_write_names_its_node_and_not_its_value(via):
    graph = fan(Account, fine=lambda s: {"high": 9}, faulty=lambda s: {"low": "hunter2"}).compile()
    with pytest.raises(RuleError) as caught:
        via.invoke(graph, {})
    assert (caught.value.rule, caught.value.node, caught.value.key) == (
        "wrong-type",
        "faulty",
        "low",
    )
    assert "hunter2" not in str(caught.value)


def test_invalid_input_is_pydantics_error_and_stores_nothing(via):
    saver = InMemorySaver()
    with pytest.raises(ValidationError):
        via.invoke(line(Account, a=lambda s: None).compile(saver), {"low": 99}, thread())
    assert list(saver.threads()) == []


def test_a_varying_default_is_made_once(via):
    numbers = count()

    class Ticket(BaseModel):
        number: int = Field(default_factory=lambda: next(numbers))
        trail: Annotated[list, operator.add] = []

    def look(state):
        return {"trail": [state.number]}

    assert via.invoke(line(Ticket, a=look, b=look).compile(), {})["trail"] == [0, 0]


def test_a_finished_run_lets_go_of_its_context_at_once():
    class Client:
        pass

    def use(state, runtime):
        return {"label": type(runtime.context).__name__}

    graph, client = StateGraph(Tally).add_node(use).add_edge(START, "use").compile(), Client()
    held = weakref.ref(client)
    gc.disable()
    try:
        assert graph.invoke({}, context=client)["label"] == "Client"
        del client
        assert held() is None
    finally:
        gc.enable()
