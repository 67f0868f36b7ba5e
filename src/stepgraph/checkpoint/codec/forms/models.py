"""Pydantic's models, secrets, URLs and time zones. No validator runs on loading."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic_core import MultiHostUrl, PydanticUndefined, TzInfo, Url

from stepgraph.checkpoint.codec import classes
from stepgraph.checkpoint.codec.forms.records import derived_names, describe, unset_field
from stepgraph.checkpoint.codec.refusals import Refusal, SecretError
from stepgraph.checkpoint.codec.tree import MODEL, PYDANTIC_ZONE, SECRET, URL, Tree

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec.forms import Freeze, Thaw
    from stepgraph.checkpoint.codec.walkers import Freezer, Thawer

_set = object.__setattr__


def freezer_for(cls: type) -> Freeze | None:
    if classes.is_model(cls):
        return freeze_model
    if classes.is_secret(cls):
        return _freeze_secret
    if _is_url(cls):
        return _freeze_url
    if cls is TzInfo:
        return lambda zone, walk, depth: [PYDANTIC_ZONE, int(zone.utcoffset(None).total_seconds())]
    return None


@cache
def _required(cls: Any) -> frozenset[str] | None:
    """The fields of a model that have no default. None for any other class."""
    if not classes.is_model(cls):
        return None
    return frozenset(name for name, info in cls.__pydantic_fields__.items() if info.is_required())


def freeze_model(value: Any, walk: Freezer, depth: int, omit: str | None = None) -> Tree:
    cls: Any = type(value)
    derived = derived_names(cls)
    state = {name: item for name, item in value.__dict__.items() if name not in derived}
    if missing := frozenset(cls.__pydantic_fields__.keys() - state.keys()):
        raise unset_field(missing)
    state.pop(omit, None)
    given = value.__pydantic_fields_set__
    given = None if walk.canonical or given == state.keys() else sorted(given)
    parts = (given, value.__pydantic_extra__, value.__pydantic_private__)
    return walk.pairs(walk.many([MODEL, walk.label(cls)], parts, depth), state, depth)


def _thaw_model(tree: list[Tree], walk: Thawer) -> Any:
    given, extra, private = map(walk.one, tree[2:5])
    state = walk.pairs(tree, 5)

    def fits(cls: Any) -> bool:
        return (names := _required(cls)) is not None and names <= state.keys()

    cls = walk.find(tree[1], fits)
    if cls is None:
        return describe(tree[1], {**state, **(extra or {})})
    given = set(state if given is None else given)
    if cls.model_config.get("extra") == "allow":
        extra = extra or {}
    if state.keys() != cls.__pydantic_fields__.keys():
        state = _migrate(cls, state, given, extra)
    value = object.__new__(cls)
    _set(value, "__dict__", state)
    _set(value, "__pydantic_fields_set__", given)
    if cls.__private_attributes__:
        private = _with_private_defaults(cls, private or {}, state)
    if not cls.__pydantic_root_model__:
        _set(value, "__pydantic_extra__", None if extra is None else {**extra})
    if private is not None or not cls.__pydantic_root_model__:
        _set(value, "__pydantic_private__", None if private is None else {**private})
    return value


def _migrate(
    cls: type[Any], stored: dict[str, Any], given: set[str], extra: dict[str, Any] | None
) -> dict[str, Any]:
    """Fit the fields of an earlier definition to today's, as validating them would."""
    state: dict[str, Any] = {}
    for name, info in cls.__pydantic_fields__.items():
        if name in stored:
            state[name] = stored.pop(name)
        elif extra and name in extra:
            state[name] = extra.pop(name)
        else:
            state[name] = info.get_default(call_default_factory=True, validated_data=state)
    if extra is None:
        given.difference_update(stored)
    else:
        extra.update(stored)
    return state


def _with_private_defaults(
    cls: type[Any], private: dict[str, Any], state: dict[str, Any]
) -> dict[str, Any]:
    for name, attribute in cls.__private_attributes__.items():
        if name not in private:
            default = attribute.get_default(call_default_factory=True, validated_data=state)
            if default is not PydanticUndefined:
                private[name] = default
    return private


def _freeze_secret(value: Any, walk: Freezer, depth: int) -> Tree:
    if not walk.secrets:
        raise Refusal(
            "the secret would be written to the database. Pass it in runtime context instead.",
            SecretError,
        )
    return [SECRET, walk.label(type(value)), walk.one(value.get_secret_value(), depth)]


def _thaw_secret(tree: list[Tree], walk: Thawer) -> Any:
    cls = walk.find(tree[1], classes.is_secret)
    if cls is None:
        return describe(tree[1], {})
    value = object.__new__(cls)
    _set(value, "_secret_value", walk.one(tree[2]))
    return value


def _is_url(cls: type) -> bool:
    return cls in (Url, MultiHostUrl) or classes.is_url(cls)


def _freeze_url(value: Any, walk: Freezer, depth: int) -> Tree:
    return [URL, walk.label(type(value)), str(value)]


def _thaw_url(tree: list[Tree], walk: Thawer) -> Any:
    cls = walk.find(tree[1], _is_url)
    if cls is None:
        return describe(tree[1], {"url": walk.one(tree[2])})
    parse: Any = MultiHostUrl if hasattr(cls, "hosts") else Url
    url = parse(tree[2], preserve_empty_path=True)
    if cls is type(url):
        return url
    value = object.__new__(cls)
    _set(value, "_url", url)
    return value


THAWERS: dict[int, Thaw] = {
    MODEL: _thaw_model,
    SECRET: _thaw_secret,
    URL: _thaw_url,
    PYDANTIC_ZONE: lambda tree, walk: TzInfo(tree[1]),
}
