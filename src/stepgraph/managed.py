"""State keys that the engine fills in. Nodes read them and cannot write them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeAlias


@dataclass(frozen=True)
class Managed:
    """Marks a key whose value follows from the number of steps left."""

    value: Callable[[int], object]


RemainingSteps: TypeAlias = Annotated[int, Managed(lambda remaining: remaining)]
IsLastStep: TypeAlias = Annotated[bool, Managed(lambda remaining: remaining == 1)]
