import sys
from dataclasses import dataclass, field, make_dataclass
from typing import Annotated, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, PrivateAttr, field_validator

from stepgraph.checkpoint.codec import dumps, freeze, loads, register, register_annotation, thaw
from stepgraph.checkpoint.codec.tree import DATACLASS, DICT, LIST, MODEL
from stepgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from stepgraph.errors import UnknownClassError


def define(name, module, *fields):
    cls = make_dataclass(name, fields)
    cls.__module__ = module
    return cls


def stored(cls, *state):
    """An instance as another process would have stored it."""
    return [DATACLASS, f"{cls.__module__}:{cls.__qualname__}", *state]


def test_an_unknown_class_is_never_imported():
    tree = [DATACLASS, "this:Zen", "n", 1]
    with pytest.raises(UnknownClassError, match=r"this\.Zen.*register"):
        thaw(tree)
    assert thaw(tree, lenient=True) == {"__class__": "this.Zen", "n": 1}
    assert "this" not in sys.modules


def test_a_schema_registers_what_it_mentions_and_later_subclasses():
    leaf = define("Leaf", "app", "n")

    class Branch(BaseModel):
        leaves: dict[str, leaf | None]

    class State(TypedDict):
        broken: "Missing"  # noqa: F821
        branch: NotRequired[Annotated[list[Branch], print]]

    register_annotation(State)

    class Later(leaf):
        pass

    assert thaw(stored(leaf, "n", 1)) == leaf(1)
    assert thaw(stored(Later, "n", 1)) == Later(1)


def test_namesakes_come_back_as_themselves():
    values = [define("Twin", "app", "n")(1) for _ in range(3)]
    assert thaw(loads(dumps(freeze(values)))) == values


def test_a_script_and_its_module_are_one():
    imported, run = register(define("A", "app", "n")), register(define("B", "__main__", "n"))
    assert thaw([DATACLASS, "__main__:A", "n", 1]) == imported(1)
    assert thaw([DATACLASS, "app:B", "n", 1]) == run(1)
    with pytest.raises(UnknownClassError):
        thaw([DATACLASS, "other:A", "n", 1])


def test_new_fields_take_their_defaults_and_no_user_code_runs():
    @register
    @dataclass(slots=True)
    class Order:
        n: int
        size: int = 2
        tags: list = field(default_factory=list)

        def __post_init__(self):
            raise AssertionError

    @register
    class Invoice(BaseModel):
        n: int
        tags: list = []
        _tries: int = PrivateAttr(0)

        @field_validator("n")
        def refuse(cls, n):
            raise AssertionError

    order = thaw(stored(Order, "n", 1))
    assert (order.n, order.size, order.tags) == (1, 2, [])
    invoice = thaw([MODEL, stored(Invoice)[1], [LIST, "n"], None, [DICT], "n", 1, "gone", 2])
    assert (invoice.model_dump(), invoice._tries) == ({"n": 1, "tags": []}, 0)
    with pytest.raises(UnknownClassError, match="Give each new field a default"):
        thaw(stored(Order))


def test_allow_lists_register(monkeypatch):
    by_class, by_name = define("ByClass", "app", "n"), define("ByName", "json", "n")
    JsonPlusSerializer(allowed_msgpack_modules=[by_class, ("json", "ByName")])
    monkeypatch.setattr("json.ByName", by_name, raising=False)
    assert thaw(stored(by_class, "n", 1)) == by_class(1)
    assert thaw(stored(by_name, "n", 1)) == by_name(1)
    with pytest.raises(ValueError, match="pickle"):
        JsonPlusSerializer(pickle_fallback=True)
