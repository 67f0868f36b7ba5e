"""The form that each type takes in a tree. A library's forms load when a value needs them."""

from __future__ import annotations

from collections.abc import Callable
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, TypeAlias

from stepgraph.checkpoint.codec import classes
from stepgraph.checkpoint.codec import tree as tags
from stepgraph.checkpoint.codec.forms import containers, records, standard
from stepgraph.checkpoint.codec.refusals import Refusal
from stepgraph.checkpoint.codec.tree import Tree
from stepgraph.errors import UnknownClassError

if TYPE_CHECKING:
    from stepgraph.checkpoint.codec.walkers import Freezer, Thawer

Freeze: TypeAlias = Callable[[Any, "Freezer", int], Tree]
Thaw: TypeAlias = Callable[[list[Tree], "Thawer"], Any]

# By exact type, so that a subclass is never stored as its base.
FREEZERS: dict[type, Freeze] = {**containers.FREEZERS, **standard.FREEZERS}
THAWERS: dict[int, Thaw] = {**containers.THAWERS, **standard.THAWERS, **records.THAWERS}


def freezer_for(cls: type) -> Freeze:
    """Work out, once, how to freeze a class that is not in `FREEZERS` yet."""
    freezer = records.freezer_for(cls) or _library_freezer(cls)
    if freezer is None:
        raise Refusal(_advice(cls))
    FREEZERS[cls] = freezer
    return freezer


def _library_freezer(cls: type) -> Freeze | None:
    if classes.derives(cls, "langchain_core.messages.base", "BaseMessage"):
        from stepgraph.checkpoint.codec.forms import messages

        return messages.freezer_for(cls)
    if standard.is_message_text(cls):
        return standard.freeze_text
    if classes.derives(cls, "numpy", "ndarray", "generic"):
        from stepgraph.checkpoint.codec.forms import arrays

        return arrays.freezer_for(cls)
    if classes.is_nameable(cls) or cls.__module__.startswith("pydantic_core"):
        from stepgraph.checkpoint.codec.forms import models

        return models.freezer_for(cls)
    return None


def _advice(cls: type) -> str:
    if issubclass(cls, tzinfo):
        return "use zoneinfo.ZoneInfo or datetime.timezone as the time zone."
    for base in cls.__mro__[1:]:
        if base in FREEZERS or base in tags.SCALARS:
            return f"it would come back as a plain {base.__name__}. Convert it to one first."
    return (
        "it is not a kind of data that can be rebuilt. Pass a client, connection or lock in "
        "runtime context instead, and keep data in a dataclass, Pydantic model or dict."
    )


def thawer_for(tag: int) -> Thaw:
    """Load the forms of the library that `tag` belongs to."""
    try:
        if tag == tags.MESSAGE:
            from stepgraph.checkpoint.codec.forms.messages import THAWERS as found
        elif tag == tags.IMPORTED:
            from stepgraph.checkpoint.codec.forms.imported import THAWERS as found
        elif tag in (tags.ARRAY, tags.ARRAY_SCALAR):
            from stepgraph.checkpoint.codec.forms.arrays import THAWERS as found
        else:
            from stepgraph.checkpoint.codec.forms.models import THAWERS as found
    except ImportError:
        return _without_numpy
    THAWERS.update(found)
    return found[tag]


def _without_numpy(tree: list[Tree], walk: Thawer) -> Any:
    if walk.lenient:
        return records.describe("numpy.ndarray", {"dtype": walk.one(tree[1])})
    raise UnknownClassError("A stored value is a NumPy array. Install numpy to load it.")
