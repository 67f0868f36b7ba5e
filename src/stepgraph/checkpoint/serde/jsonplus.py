"""LangGraph's way to say which classes may be loaded."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, TypeAlias

from stepgraph.checkpoint.codec.classes import register, register_annotation, register_name
from stepgraph.checkpoint.serde.base import Serializer

AllowList: TypeAlias = Iterable[type | tuple[str, ...]] | Literal[True] | None


class JsonPlusSerializer(Serializer):
    """Registers the classes in its allow-lists, given as classes or as (module, name).

    A name is looked up only in a module that the program has imported. `True` adds nothing:
    stored bytes never choose what is imported.
    """

    def __init__(
        self,
        *,
        pickle_fallback: bool = False,
        allowed_json_modules: AllowList = None,
        allowed_msgpack_modules: AllowList = None,
    ) -> None:
        if pickle_fallback:
            raise ValueError(
                "pickle_fallback=True is not supported, because loading a pickle runs whatever "
                "code it names. Keep data in dataclasses, Pydantic models or dicts, and pass "
                "live objects in runtime context."
            )
        for allowed in (allowed_json_modules, allowed_msgpack_modules):
            if allowed and allowed is not True:
                for entry in allowed:
                    _allow(entry)


def _allow(entry: type | tuple[str, ...]) -> None:
    if isinstance(entry, type):
        register_annotation(register(entry))
    elif isinstance(entry, tuple | list) and len(entry) > 1:
        register_name(".".join(entry[:-1]), entry[-1])
    else:
        raise TypeError(
            f"An allow-list holds classes and (module, name) tuples, not a {type(entry).__name__}."
        )
