"""The type variables of a graph: its state, context, input and output."""

from typing_extensions import TypeVar

StateT = TypeVar("StateT")
ContextT = TypeVar("ContextT", default=None)
InputT = TypeVar("InputT", default=StateT)
OutputT = TypeVar("OutputT", default=StateT)
