"""An agent's state, input and output, merged from its own schema and its middleware's."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, NamedTuple, NotRequired

from typing_extensions import TypedDict

from stepgraph.agents.middleware.types import AgentState, InputAgentState, OmitFromSchema
from stepgraph.managed.is_last_step import Managed
from stepgraph.schema.fields import Field, fields_of
from stepgraph.schema.hints import unwrap


class Schemas(NamedTuple):
    state: Any
    input: Any
    output: Any


def merge_schemas(schemas: Iterable[Any]) -> Schemas:
    """Of two declarations of a key the later wins, unless it is only inherited."""
    base = fields_of(AgentState)
    fields = dict(base)
    for schema in schemas:
        fields |= {name: f for name, f in fields_of(schema).items() if f != base.get(name)}
    inputs = {name: field for name, field in fields.items() if not _omitted(field, "input")}
    if fields["messages"] == base["messages"]:
        inputs |= fields_of(InputAgentState)
    # Nothing promises that a run will have written a key, other than its messages.
    outputs = {
        name: field._replace(required=name == "messages")
        for name, field in fields.items()
        if not _omitted(field, "output")
    }
    return Schemas(
        _typed_dict("AgentState", fields),
        _typed_dict("AgentInput", inputs),
        _typed_dict("AgentOutput", outputs),
    )


def _omitted(field: Field, side: str) -> bool:
    return any(
        isinstance(mark, Managed) or (isinstance(mark, OmitFromSchema) and getattr(mark, side))
        for mark in unwrap(field.annotation)[1]
    )


def _typed_dict(name: str, fields: Mapping[str, Field]) -> Any:
    make: Any = TypedDict
    return make(name, {key: _annotation(field) for key, field in fields.items()})


def _annotation(field: Field) -> Any:
    bare, marks = unwrap(field.annotation)
    annotation = Annotated[(bare, *marks)] if marks else bare
    return annotation if field.required else NotRequired[annotation]
