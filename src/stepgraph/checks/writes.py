"""What nodes write, and the faults in it."""

from __future__ import annotations

from collections.abc import Iterator
from types import NoneType
from typing import NamedTuple

from stepgraph import rules
from stepgraph.checks.findings import Finding
from stepgraph.checks.routes import Routes, Ways
from stepgraph.checks.source.values import Known, Part, Series, Table, Value, table_in
from stepgraph.constants import ROOT, START
from stepgraph.engine.spec import Place
from stepgraph.schema.fields import fields_of
from stepgraph.schema.hints import describe, is_model


class Write(NamedTuple):
    place: Place
    always: bool


def bad_writes(routes: Routes) -> Iterator[Finding]:
    keys = routes.spec.keys
    if ROOT in keys:
        return
    writable = [name for name, key in keys.items() if not key.managed]
    for name, ways in routes.nodes.items():
        for outcome in ways.own + ways.handed + ways.recovered:
            for part in outcome.update.parts:
                if part.key is None or part.key.guarded:
                    continue
                if part.key.value not in keys:
                    error = rules.unknown_key(name, part.key.value, writable)
                    yield Finding.of(error, part.key.place)
                elif got := _wrong_type(routes, part):
                    wanted = describe(keys[part.key.value].annotation)
                    error = rules.wrong_type(name, part.key.value, got, wanted)
                    yield Finding.of(error, part.key.place)


def _wrong_type(routes: Routes, part: Part) -> type | None:
    """The type of a literal that its key would refuse. Pydantic may coerce, so it is not judged."""
    assert part.key
    key, types = routes.spec.keys[part.key.value], list(map(_type_of, part.values))
    if not key.plain or is_model(routes.spec.state_schema):
        return None
    wrong = [cls for cls in types if cls and cls is not NoneType and not issubclass(cls, key.types)]
    return wrong[0] if wrong and len(wrong) == len(types) else None


def _type_of(value: Value) -> type | None:
    if isinstance(value, Table | Series):
        return value.cls
    return type(value.value) if isinstance(value, Known) and value.is_atom else None


def router_writes(routes: Routes) -> Iterator[Finding]:
    if ROOT in routes.spec.keys:
        return
    for name, ways in routes.nodes.items():
        for router in ways.routers:
            for key, place in router.reading.notes.assigned.items():
                yield Finding.of(rules.router_write(name, key), place)


def writes_of(ways: Ways) -> dict[str, Write]:
    """The keys that a node is seen to write when it succeeds."""
    if ways.is_graph:
        return _subgraph_writes(ways.subgraphs[0])
    if not ways.own:
        return {}
    update, sure = table_in(tuple(o.update for o in ways.own)), not ways.reading.opaque
    found = {}
    if update.echoes and sure:  # it writes back all that it was given, and so all that it read
        found = {key: Write(place, True) for key, place in ways.reading.notes.read.items()}
    for part in update.parts:
        if part.key and not part.key.guarded:
            found[part.key.value] = Write(part.key.place, part.certain and sure)
    return found


def _subgraph_writes(inner: Routes) -> dict[str, Write]:
    always, pending = set(), [START]
    while pending:
        if (name := pending.pop()) in inner.nodes and name not in always:
            always.add(name)
            pending += inner.nodes[name].static
    shown, found = fields_of(inner.spec.output_schema), dict[str, Write]()
    for name, ways in inner.nodes.items():
        for key, write in writes_of(ways).items():
            sure = write.always and name in always
            if key in shown and (sure or key not in found):
                found[key] = Write(write.place, sure)
    return found
