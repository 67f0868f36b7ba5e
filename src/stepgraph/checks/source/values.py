"""What an expression may be worth, as far as source shows.

Values are never changed. They are not frozen only because that would make them slow to build.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from itertools import chain
from types import NoneType
from typing import Any, NamedTuple

from stepgraph.engine.spec import Place
from stepgraph.types import Command, Send

MOST = 128
"""The most alternatives, or items of a real container, that are followed."""

STATE = "state"
"""The `origin` of the function's own input."""

_MOST_NESTED = 4 * MOST
_ATOMS = (str, bytes, int, float, NoneType, Enum)


class Unknown(Enum):
    UNKNOWN = "unknown"


@dataclass(slots=True, eq=False)
class Known:
    """A real object: a literal, a global, or something that a closure holds."""

    value: Any
    place: Place
    guarded: bool = False
    """Whether it has passed a test that we could not follow, and so may never get here."""

    @property
    def is_atom(self) -> bool:
        return issubclass(type(self.value), _ATOMS)

    def _identity(self) -> tuple[Any, ...]:
        return self.value if self.is_atom else id(self.value), self.place, self.guarded

    def __hash__(self) -> int:
        return hash(self._identity())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and self._identity() == other._identity()


class Part(NamedTuple):
    """An entry of a `Table`, or an item of a `Series`."""

    values: Values
    certain: bool = True
    key: Known | None = None
    repeated: bool = False


@dataclass(slots=True, unsafe_hash=True)
class Table:
    """A dict, or an object with fields."""

    origin: object
    """What made it. Variables that hold the same origin hold the same container."""
    parts: tuple[Part, ...] = ()
    open: bool = False
    """Whether it may have other keys."""
    echoes: bool = False
    """Whether it holds all that the function's input held."""
    cls: type | None = None

    def get(self, key: Any) -> Part | None:
        return next((part for part in self.parts if part.key and part.key.value == key), None)

    def merged(self, other: Table) -> Table:
        """As `self | other`."""
        parts = {part.key.value: part for part in self.parts if part.key}
        if other.open:
            parts = {k: p._replace(values=union(p.values, ANYTHING)) for k, p in parts.items()}
        for part in other.parts:
            assert part.key
            held = None if part.certain else parts.get(part.key.value)
            parts[part.key.value] = (
                held._replace(values=union(held.values, part.values)) if held else part
            )
        echoes, open = self.echoes or other.echoes, self.open or other.open
        return Table(self.origin, tuple(parts.values()), open, echoes, self.cls)


@dataclass(slots=True, unsafe_hash=True)
class Series:
    """A list, a tuple or a set."""

    origin: object
    parts: tuple[Part, ...] = ()
    cls: type | None = None

    @property
    def exact(self) -> bool:
        return all(part.certain for part in self.parts)

    def items(self) -> Values:
        return union(*(part.values for part in self.parts))


@dataclass(slots=True, unsafe_hash=True)
class CommandValue:
    update: Values
    goto: Values
    graph: Values


@dataclass(slots=True, unsafe_hash=True)
class SendValue:
    node: Values


Value = Unknown | Known | Table | Series | CommandValue | SendValue
Values = tuple[Value, ...]
"""Alternatives: the expression is worth one of them."""

ANYTHING: Values = (Unknown.UNKNOWN,)
ANY_ITEMS = (Part(ANYTHING, certain=False),)


def known(value: Any, place: Place) -> Values:
    if type(value) is Command:
        fields = (value.update, value.goto or None, value.graph)
        return (CommandValue(*(known(field, place) for field in fields)),)
    if type(value) is Send:
        return (SendValue(known(value.node, place)),)
    return (Known(value, place),)


def union(*alternatives: Values) -> Values:
    """Any of the alternatives. Versions of one container become one, with uncertain parts."""
    if len(alternatives) == 1 and len(alternatives[0]) < 2:
        return alternatives[0]
    found: dict[object, Value] = {}
    for value in chain.from_iterable(alternatives):
        if isinstance(value, Table | Series):
            held = found.setdefault(key := (type(value), value.origin), value)
            if held is not value:
                found[key] = either(held, value)
        else:
            found[value] = value
    values = tuple(found.values())
    return values if len(values) <= MOST else (*values[: MOST - 1], *ANYTHING)


def either(left: Any, right: Any) -> Any:
    """A container that may be either of two, with what only one holds made uncertain."""
    sides = [{p.key.value if p.key else p.values: p for p in s.parts} for s in (left, right)]
    if isinstance(left, Series) and left.parts == right.parts:
        return left
    parts = []
    for name, part in (sides[0] | sides[1]).items():
        both = [side[name] for side in sides if name in side]
        certain = len(both) == 2 and all(p.certain for p in both)
        values, repeated = union(*(p.values for p in both)), any(p.repeated for p in both)
        parts.append(Part(values, certain, part.key, repeated))
    if isinstance(left, Series):
        return replace(left, parts=tuple(parts))
    open, echoes = left.open or right.open, left.echoes and right.echoes
    return replace(left, parts=tuple(parts), open=open, echoes=echoes)


def table_in(values: Values) -> Table:
    """The one table that stands for all of `values`."""
    first, *others = [as_table(value) or Table(None, open=True) for value in values or ANYTHING]
    for other in others:
        first = either(first, other)
    return first


def parts_in(values: Values) -> tuple[Part, ...]:
    """The items that iterating over any of `values` may give."""
    first, *others = [as_series(value) or Series(None, ANY_ITEMS) for value in values or ANYTHING]
    for other in others:
        first = either(first, other)
    return first.parts


def as_table(value: Value) -> Table | None:
    if isinstance(value, Known) and type(value.value) is dict and 0 < len(value.value) <= MOST:
        place = value.place
        parts = (Part(known(v, place), key=Known(k, place)) for k, v in value.value.items())
        return Table(id(value.value), tuple(parts), cls=dict)
    return value if isinstance(value, Table) else None


def as_series(value: Value) -> Series | None:
    if isinstance(value, Series):
        return value
    if table := as_table(value):
        keys = tuple(Part((part.key,), part.certain) for part in table.parts if part.key)
        return Series(None, keys + (ANY_ITEMS if table.open else ()))
    if not isinstance(value, Known) or type(real := value.value) not in (
        list,
        tuple,
        set,
        frozenset,
    ):
        return None
    if len(real) <= MOST and (real or type(real) is tuple):  # an empty list is filled later
        return Series(id(real), tuple(Part(known(item, value.place)) for item in real))
    return None


def bounded(values: Values) -> Values:
    """`values`, unless containers in containers have grown them past what is worth following."""
    pending = list(values)
    for _ in range(_MOST_NESTED):
        if not pending:
            return values
        match pending.pop():
            case Table(parts=parts) | Series(parts=parts):
                pending += [value for part in parts for value in part.values]
            case CommandValue(update=update, goto=goto):
                pending += update + goto
    return ANYTHING


def atoms(values: Values) -> list[Any] | None:
    """The plain constants that `values` are, if all are."""
    found = [value.value for value in values if isinstance(value, Known) and value.is_atom]
    return found if found and len(found) == len(values) else None


def uncertain(parts: Iterable[Part]) -> tuple[Part, ...]:
    return tuple(part._replace(certain=False) for part in parts)
