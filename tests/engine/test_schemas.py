"""The less common ways to declare state, output and context."""

import io
import operator
from dataclasses import InitVar, dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import IO, Annotated, Generic, TypeVar

import numpy as np
import pytest
from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    computed_field,
)
from typing_extensions import TypeAliasType, TypedDict

from stepgraph import START, StateGraph
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.errors import RuleError
from tests.support.graphs import Trail, line, thread

T = TypeVar("T")
Pile = TypeAliasType("Pile", Annotated[list[T], operator.add], type_params=(T,))
Tree = TypeAliasType("Tree", "int | list[Tree]")
Greeted = Annotated[str, AfterValidator(lambda name: f"dear {name}")]


class Page(TypedDict, Generic[T]):
    item: T


@dataclass
class Slot(Generic[T]):
    item: T


def write(annotation, value):
    class One(TypedDict):
        key: annotation

    builder = StateGraph(One, output_schema=One)
    builder.add_node("put", lambda state: {"key": value}).add_edge(START, "put")
    return builder.compile().invoke({})["key"]


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (float, np.float32(0.5)),
        (int, np.int64(3)),
        (bool, np.True_),
        (AwareDatetime, datetime(2026, 1, 1, tzinfo=UTC)),
        (IO[str], io.StringIO()),
        (Page[int], {"item": 1}),
        (Slot[int], Slot(1)),
        (Tree, [1, [2]]),
    ],
)
def test_a_value_that_its_annotation_describes_is_taken(annotation, value):
    assert write(annotation, value) is value


@pytest.mark.parametrize(
    ("annotation", "value", "rule"),
    [
        (int, np.float32(0.5), "wrong-type"),
        (Page[int], {"item": "1"}, "bad-output"),
        (Slot[int], Slot("1"), "bad-output"),
        (Pile[int], ["1"], "bad-output"),
    ],
)
def test_a_value_that_it_does_not_describe_is_refused(annotation, value, rule):
    with pytest.raises(RuleError, match=rule):
        write(annotation, value)


def test_a_generic_alias_keeps_its_reducer():
    class Piled(TypedDict):
        pile: Pile[int]

    graph = line(Piled, add=lambda state: {"pile": [2]}).compile()
    assert graph.invoke({"pile": [1]}) == {"pile": [1, 2]}


def test_a_builder_lists_the_keys_of_all_its_schemas():
    assert list(StateGraph(Trail, output_schema=Page[int]).channels) == ["trail", "item"]


def test_a_generic_state_is_checked_with_its_arguments():
    with pytest.raises(RuleError, match="wrong-type"):
        line(Page[int], put=lambda state: {"item": "1"}).compile().invoke({})


def test_a_dataclass_field_outside_init_is_shown_to_nodes():
    @dataclass(frozen=True)
    class Job:
        seen: int = 0
        result: int = field(default=0, init=False)

    builder = line(Job, work=lambda job: {"result": 7}, look=lambda job: {"seen": job.result})
    assert builder.compile().invoke({}) == {"seen": 7, "result": 7}


def test_a_context_may_take_an_init_var():
    @dataclass
    class Desk:
        name: InitVar[str]
        label: str = ""

        def __post_init__(self, name):
            self.label = name.upper()

    builder = line(context_schema=Desk, a=lambda _, runtime: {"trail": [runtime.context.label]})
    assert builder.compile().invoke({}, context={"name": "north"}) == {"trail": ["NORTH"]}


@pytest.mark.parametrize(
    ("reducer", "item"),
    [(lambda held, write: [*(held or ()), write], "new"), (operator.add, ["new"])],
)
def test_a_reducer_starts_from_a_default_of_none_if_it_can(via, reducer, item):
    class Notes(BaseModel):
        notes: Annotated[list | None, reducer] = None

    graph = line(Notes, add=lambda state: {"notes": item}).compile()
    assert via.invoke(graph, {}) == {"notes": ["new"]}
    assert via.invoke(graph, {"notes": ["in"]}) == {"notes": ["in", "new"]}


def test_a_default_is_validated_if_the_model_asks():
    class Letter(BaseModel):
        to: Greeted = Field("firm", validate_default=True)
        seen: Annotated[list, operator.add] = []

    def look(state):
        return {"seen": [state.to]}

    assert line(Letter, a=look, b=look).compile().invoke({})["seen"] == ["dear firm"] * 2


def test_a_default_made_from_other_fields_is_made_once():
    numbers = count()

    class Ticket(BaseModel):
        desk: str
        code: str = Field(default_factory=lambda given: f"{given['desk']}{next(numbers)}")

    builder = line(Ticket, move=lambda state: {"desk": "b"}, idle=lambda state: None)
    assert builder.compile().invoke({"desk": "a"}) == {"desk": "b", "code": "a0"}


class Letter(BaseModel):
    to: Greeted = ""
    copies: int = Field(1, gt=0)
    tags: Annotated[list[str], BeforeValidator(lambda text: text.split())] = []
    cc: Annotated[list[Greeted], operator.add] = []
    roles: Annotated[dict[str, Greeted], operator.or_] = {}

    @computed_field
    @property
    def pages(self) -> int:
        return self.copies * 2


@pytest.mark.parametrize(
    "node",
    [
        lambda state: Letter(to="firm", tags="a b"),
        line(Letter, write=lambda state: {"to": "firm", "tags": "a b"}).compile(),
    ],
    ids=["instance", "subgraph"],
)
def test_values_that_the_model_has_validated_are_not_validated_again(node):
    out = line(Letter, node=node).compile().invoke({})
    assert (out["to"], out["tags"]) == ("dear firm", ["a", "b"])


@pytest.mark.parametrize("copies", [0, "many"])
def test_a_copy_that_got_past_the_validators_is_still_checked(copies):
    graph = line(Letter, copy=lambda state: state.model_copy(update={"copies": copies})).compile()
    with pytest.raises(RuleError, match="copies"):
        graph.invoke({})


def test_each_item_of_a_reducer_key_is_validated_once(via):
    def add(name):
        return lambda state: {"cc": [name], "roles": {name: name}}

    graph = line(Letter, a=add("a"), b=add("b")).compile(InMemorySaver())
    via.invoke(graph, {}, thread())
    out = via.invoke(graph, {"cc": ["c"]}, thread())
    assert out["cc"] == [f"dear {name}" for name in "abcab"]
    assert out["roles"] == {"a": "dear a", "b": "dear b"}


def test_a_dump_of_the_state_may_hold_computed_fields():
    graph = line(Letter, dump=lambda state: state.model_dump(include={"copies", "pages"})).compile()
    assert graph.invoke({"copies": 2})["copies"] == 2


def test_a_stored_value_takes_the_type_that_its_field_has_since_been_given():
    class Address(BaseModel):
        city: str

    class Before(Trail):
        address: dict
        to: str

    class After(BaseModel):
        address: Address
        to: Greeted
        trail: Annotated[list, operator.add]

    saver, stored = InMemorySaver(), {"address": {"city": "Oslo"}, "to": "dear firm"}
    line(Before, a=lambda state: None).compile(saver).invoke(stored, thread())
    graph = line(After, a=lambda state: {"trail": [state.address.city, state.to]}).compile(saver)
    assert graph.invoke({}, thread())["trail"] == ["Oslo", "dear firm"]
