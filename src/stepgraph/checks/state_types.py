"""Keys whose declared types belong in runtime context: secrets, clients and connections."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from stepgraph import rules
from stepgraph.checks.findings import Finding
from stepgraph.checks.routes import Routes
from stepgraph.engine.spec import GraphSpec, Place
from stepgraph.schema.fields import fields_of
from stepgraph.schema.hints import alternatives, has_fields

_SECRETS = {"Secret", "SecretBytes", "SecretStr"}
_LIVE_CLASSES = {"BaseLanguageModel", "BaseStore", "Embeddings", "VectorStore", "socket"}
_LIVE_ENDING = re.compile(r"(Client|Connection|Cursor|Engine|Pool|Session|^Redis|OpenAI)$")


def secrets_in_state(routes: Routes) -> Iterator[Finding]:
    if getattr(routes.graph, "checkpointer", None) is False:
        return
    for name, key in routes.spec.keys.items():
        if type(key.channel).__name__ == "UntrackedValue":
            continue
        classes = list(_classes_in(key.annotation, set()))
        if any(map(_is_secret, classes)):
            yield Finding.of(rules.secret_in_state(None, name), _declaration(routes.spec, name))
        elif live := next(filter(_is_live, classes), None):
            yield Finding.at(
                _declaration(routes.spec, name),
                "secret-in-state",
                f"'{name}' holds a {live.__name__}, which a checkpointer cannot store.",
                "Pass it in runtime context (context_schema=...), which is never stored.",
                key=name,
            )


def _classes_in(annotation: Any, seen: set[type]) -> Iterator[type]:
    for member in alternatives(annotation):
        cls = get_origin(member) or member
        if cls in (Literal, type, Callable):
            continue
        inner = list(get_args(member))
        if isinstance(cls, type) and cls not in seen:
            seen.add(cls)
            yield cls
            if has_fields(cls) and not _is_live(cls):
                # Fields may name what only a type checker sees, and a bare BaseModel has none.
                with suppress(NameError, AttributeError):
                    inner += [field.annotation for field in fields_of(cls).values()]
        for part in inner:
            yield from _classes_in(part, seen)


def _is_secret(cls: type) -> bool:
    return any(c.__name__ in _SECRETS and c.__module__.startswith("pydantic") for c in cls.__mro__)


def _is_live(cls: type) -> bool:
    names = [base.__name__ for base in cls.__mro__]
    if _LIVE_CLASSES.intersection(names):
        return True
    is_data = has_fields(cls) or issubclass(cls, Enum | tuple | dict | str)
    return not is_data and any(map(_LIVE_ENDING.search, names))


def _declaration(spec: GraphSpec, key: str) -> Place | None:
    """The line that declares `key`, or else the one that makes the graph."""
    declares = re.compile(rf"\s+{re.escape(key)}\s*:")
    for schema in (schema for schema, keys in spec.schemas.items() if key in keys):
        for cls in (*getattr(schema, "__mro__", ()), *getattr(schema, "__orig_bases__", ())):
            with suppress(OSError, TypeError):
                lines, first = inspect.getsourcelines(cls)
                for offset, line in enumerate(lines):
                    if declares.match(line):
                        return Place(inspect.getfile(cls), first + offset)
    return spec.place
