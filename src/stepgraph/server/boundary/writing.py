"""What a caller may write, and turning its JSON into the values that the schema declares."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import Annotated, Any, get_args

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from stepgraph.constants import START
from stepgraph.engine.graph import Graph
from stepgraph.rules import did_you_mean, located
from stepgraph.schema.conformance import Mismatch, deep_test
from stepgraph.schema.fields import fields_of
from stepgraph.schema.hints import unwrap
from stepgraph.schema.keys import Key
from stepgraph.schema.models import first_mismatch
from stepgraph.server import wire
from stepgraph.server.boundary.reading import View
from stepgraph.server.refusals import Refusal, invalid
from stepgraph.types import Command, Send

Json = dict[str, Any]
Parser = Callable[[Any], Any]


class _Misfit(Exception):
    def __init__(self, mismatch: Mismatch) -> None:
        self.mismatch = mismatch


class Gate:
    """Each method raises a `Refusal` that names the field, or returns what the engine takes."""

    def __init__(self, graph: Graph, *, operator: bool) -> None:
        self._graph = graph
        self._plan = plan = graph.plan
        self._closed = View(graph, operator=operator).closed
        self._operator = operator
        self._fields = fields_of(plan.input.schema)
        self._writable = frozenset(plan.state.readable if operator else plan.input.names)
        self._parsers: dict[str, Parser] = {}

    def at(self, checkpoint: Mapping[str, Any]) -> Gate:
        """The gate of the graph or subgraph that a checkpoint belongs to."""
        gate = self
        for part in filter(None, checkpoint.get("checkpoint_ns", "").split("|")):
            if gate._closed:
                raise invalid("checkpoint.checkpoint_ns", "is not allowed: subgraphs are private")
            if (inner := gate._graph.subgraph_at(part)) is None:
                raise invalid("checkpoint.checkpoint_ns", "names no subgraph")
            gate = Gate(inner, operator=self._operator)
        return gate

    def input(self, given: Any) -> Any:
        if given is None or self._plan.state.wrap:
            return given
        named = self._named("input", given)
        if not self._plan.spec.explicit_input:
            # As `invoke` does: a caller may pass on a larger state of its own.
            named = {name: value for name, value in named.items() if name in self._plan.input.names}
        return self._parsed("input", named)

    def missing(self, given: Any) -> list[str]:
        """The required keys that an input leaves out, which its thread must already hold."""
        declared = self._plan.spec.explicit_input or self._plan.input.model
        if given is None or self._plan.state.wrap or not declared:
            return []
        absent = self._plan.input.names - self._named("input", given).keys()
        return [name for name, field in self._fields.items() if field.required and name in absent]

    def update(self, field: str, given: Any) -> Any:
        if given is None or self._plan.state.wrap:
            return given
        if not isinstance(given, list):
            return self._parsed(field, self._named(field, given))
        if not all(isinstance(p, list) and len(p) == 2 and isinstance(p[0], str) for p in given):
            raise invalid(field, "must be an object, or a list of [key, value] pairs")
        return [pair for key, value in given for pair in self.update(field, {key: value}).items()]

    def command(self, given: Json) -> Command:
        answer = {"resume": given["resume"]} if "resume" in given else {}
        update = self.update("command.update", given.get("update"))
        return Command(update=update, goto=self._goto(given.get("goto")), **answer)

    def as_node(self, name: str | None) -> str | None:
        """Writing as a node takes its edges, and so is a choice of route."""
        if name is None or name == START:
            return name
        if self._closed:
            raise invalid("as_node", "is not allowed: this graph chooses its own route")
        if name not in ("__end__", "__input__", "__copy__"):
            self.nodes("as_node", [name])
        return name

    def nodes(self, field: str, names: Collection[str] | None) -> None:
        for name in () if names == "*" else names or ():
            if name not in self._plan.nodes:
                raise invalid(
                    field, f"names no node '{name}'{did_you_mean(name, self._plan.nodes)}"
                )

    def _goto(self, given: Any) -> list[str | Send]:
        if not given:
            return []
        if self._closed:
            raise invalid("command.goto", "is not allowed: this graph chooses its own route")
        targets: list[str | Send] = []
        for each in given if isinstance(given, list) else [given]:
            name = each.get("node") if isinstance(each, dict) else each
            if not isinstance(name, str):
                raise invalid("command.goto", "must hold node names, or {node, input} objects")
            self.nodes("command.goto", [] if name == "__end__" else [name])
            targets.append(Send(name, each.get("input")) if isinstance(each, dict) else name)
        return targets

    def _named(self, field: str, given: Any) -> Mapping[str, Any]:
        if not isinstance(given, dict):
            raise invalid(field, "must be an object")
        if (model := self._plan.input.model) is None:
            return given
        return {n: v for n, v in model.by_name(given).items() if n not in _aliases(model.cls)}

    def _parsed(self, field: str, given: Mapping[str, Any]) -> Json:
        parsed = {}
        for name, value in given.items():
            if name not in self._writable:
                # The same words for a private key as for none, so that neither can be found out.
                hint = did_you_mean(name[:100], self._writable)
                raise invalid(f"{field}.{name[:100]}", f"is not an input key{hint}")
            if name not in self._parsers:
                self._parsers[name] = self._parser(name)
            try:
                parsed[name] = self._parsers[name](value)
            except _Misfit as misfit:
                raise Refusal(
                    422, located(misfit.mismatch.within(name).within(field)) + "."
                ) from None
        self._hold_to_model(field, parsed)
        return parsed

    def _hold_to_model(self, field: str, parsed: Json) -> None:
        """The engine runs a model's validators itself, so what they make here is thrown away."""
        if (model := self._plan.input.model) is None:
            return
        keys = self._plan.state.keys
        plain = {n: v for n, v in parsed.items() if keys[n].plain and n in model.names}
        try:
            model.validate(copy.deepcopy(plain), list(plain), complete=False)
        except ValidationError as error:
            found = first_mismatch(error)
            assert found
            if found.path or model.required.issubset(plain):
                raise Refusal(422, located(found.within(field)) + ".") from None

    def _parser(self, name: str) -> Parser:
        key = self._plan.state.keys[name]
        if holds_messages(key) and (key.prepare or key.reducer):
            return _messages
        if self._plan.input.model and key.plain and name in self._fields:
            return _unchanged
        annotation = self._fields[name].annotation if name in self._fields else key.field.annotation
        # A reducer of the user's own may take writes of a type other than the one it holds.
        built_in = key.plain or getattr(key.reducer, "__module__", "") == "_operator"
        strict = built_in or annotation != key.field.annotation
        return partial(_strictly if strict else _if_it_fits, _parser_of(annotation))


@cache
def _aliases(model: Any) -> set[str]:
    """The top-level names that a Pydantic model reads besides its fields' own."""
    found = set()
    for info in model.model_fields.values():
        for choice in getattr(info.validation_alias, "choices", [info.validation_alias]):
            found.add(getattr(choice, "path", [choice])[0])
    return found.difference(model.model_fields)


def holds_messages(key: Key) -> bool:
    def mentions(annotation: Any) -> bool:
        bases = getattr(annotation, "__mro__", ())
        is_message = any(base.__name__ == "BaseMessage" for base in bases)
        return is_message or any(map(mentions, get_args(annotation)))

    return key.prepare is not None or mentions(key.annotation)


def _unchanged(value: Any) -> Any:
    return value


def _messages(given: Any) -> Any:
    from langchain_core.messages import convert_to_messages

    try:
        return convert_to_messages(copy.deepcopy(given if isinstance(given, list) else [given]))
    except Exception:
        problem = "must be messages, each a string or an object with a role and content"
        raise _Misfit(Mismatch((), problem)) from None


def _parser_of(annotation: Any) -> Parser:
    bare, metadata = unwrap(annotation)
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(Annotated[bare, *metadata] if metadata else bare)
        adapter.rebuild(raise_errors=True)
    except (PydanticUserError, NameError):
        # Pydantic knows no such type, as with `typing.TypedDict` before Python 3.12.
        return partial(_tested, deep_test(annotation))
    return lambda value: adapter.validate_json(wire.encode(value), strict=True)


def _tested(test: Callable[[Any], Mismatch | None], value: Any) -> Any:
    if found := test(value):
        raise _Misfit(found)
    return value


def _strictly(parse: Parser, value: Any) -> Any:
    try:
        return parse(value)
    except ValidationError as error:
        raise _Misfit(first_mismatch(error) or Mismatch((), "is refused")) from None


def _if_it_fits(parse: Parser, value: Any) -> Any:
    try:
        return parse(value)
    except (ValidationError, _Misfit):
        return value
