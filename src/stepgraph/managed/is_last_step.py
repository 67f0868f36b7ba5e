"""Keys whose value follows from the number of steps left before the recursion limit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeAlias


@dataclass(frozen=True)
class Managed:
    value: Callable[[int], object]


RemainingSteps: TypeAlias = Annotated[int, Managed(lambda remaining: remaining)]
IsLastStep: TypeAlias = Annotated[bool, Managed(lambda remaining: remaining == 1)]
