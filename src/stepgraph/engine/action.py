"""How to call a node or a router, worked out once from its signature."""

from __future__ import annotations

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from operator import attrgetter
from types import FunctionType
from typing import TYPE_CHECKING, Any

from stepgraph._current import CURRENT_TASK
from stepgraph._lazy import lazy
from stepgraph.engine.instant import is_instant
from stepgraph.schema.hints import declared_gotos, has_fields, resolve

if TYPE_CHECKING:
    from stepgraph.engine.driver import Driver, Work
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task
    from stepgraph.types import Command

Call = Callable[[Any], Any]

_EMPTY = inspect.Signature.empty

# A parameter's name: what its annotation should mention, and where its value comes from.
_INJECTABLE: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "config": ("RunnableConfig", attrgetter("config")),
    "runtime": ("", attrgetter("runtime")),
    "writer": ("Callable|StreamWriter", attrgetter("write")),
    "store": ("Store", attrgetter("run.store")),
    "previous": ("", attrgetter("previous")),
    "error": ("NodeError", attrgetter("failure")),
}


class NativeNode(ABC):
    """A node written once for both drivers: it awaits only what `task.driver` offers."""

    blocks = False
    """Whether its work is a sync function, which cannot be stopped once it has begun."""

    @abstractmethod
    def run_as_node(self, task: Task, input: Any) -> Work[Any]:
        """Give what a node would return. Write it as an `async def`."""

    def leave(self, run: Run, leaving: list[Command[Any]]) -> list[Command[Any]]:
        """The commands for the parent, when one of its tasks has ended `run` with these."""
        return leaving


class Action(dict["Driver", Call]):
    """Something to call with a node's input. Indexing by a driver gives the function to call.

    That function returns the result, or a coroutine for it.
    """

    def __init__(self, target: Any) -> None:
        self.target = target
        self.is_native = isinstance(target, NativeNode)
        self.is_runnable = not self.is_native and hasattr(type(target), "ainvoke")
        if not (self.is_native or self.is_runnable or callable(target)):
            hint = " Compile it first." if hasattr(target, "compile") else ""
            raise TypeError(
                f"Expected a function, a compiled graph or a Runnable, got "
                f"{type(target).__name__}.{hint}"
            )
        self.function = None if self.is_native or self.is_runnable else _innermost(target)
        """The plain function behind `target`, if there is one."""
        self.is_async = _is_async(target)
        self.blocks = target.blocks if self.is_native else bool(self.function) and not self.is_async
        self.injected: list[inspect.Parameter] = []
        self._annotations: tuple[Any, Any] = _EMPTY, _EMPTY
        """Of its first parameter and of its result."""
        if self.function:
            self._read_signature()
        self._sources = [
            (p.name, _INJECTABLE[p.name][1], p.default is _EMPTY) for p in self.injected
        ]

    def _read_signature(self) -> None:
        target = self.target
        if type(target) is FunctionType and not vars(target):
            code, hints = target.__code__, target.__annotations__
            # Most nodes take the state alone, and a `Signature` costs more than all the rest.
            if code.co_argcount == 1 and not code.co_kwonlyargcount:
                self._annotations = (
                    hints.get(code.co_varnames[0], _EMPTY),
                    hints.get("return", _EMPTY),
                )
                return
        parameters = list(self.signature.parameters.values())
        self.injected = [p for p in parameters[1:] if _wants_injection(p, target)]
        first = parameters[0].annotation if parameters else _EMPTY
        self._annotations = first, self.signature.return_annotation

    @lazy
    def signature(self) -> inspect.Signature:
        return _signature(self.target) if self.function else inspect.Signature()

    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__

    def __bool__(self) -> bool:
        return True

    @property
    def name(self) -> str:
        if not self.function:
            if hasattr(self.target, "get_name"):
                return str(self.target.get_name())
            return getattr(self.target, "name", None) or type(self.target).__name__
        named = self.target.func if isinstance(self.target, functools.partial) else self.target
        return getattr(named, "__name__", type(named).__name__)

    @lazy
    def instant(self) -> bool:
        """Whether it provably returns at once."""
        return is_instant(self.target)

    def input_schema(self, known: Mapping[str, Any]) -> Any:
        """The schema that the first parameter is annotated with, if any."""
        if self._annotations[0] is _EMPTY:
            return None
        annotation = resolve(self._annotations[0], self.function, known)
        return annotation if has_fields(annotation) else None

    def returns(self) -> Any:
        return resolve(self._annotations[1], self.function, {})

    def declared_gotos(self) -> tuple[str, ...] | None:
        return None if self._annotations[1] is _EMPTY else declared_gotos(self.returns())

    def __missing__(self, driver: Driver) -> Call:
        call = self[driver] = self._call_for(driver)
        return call

    def _call_for(self, driver: Driver) -> Call:
        target = self.target
        if self.is_native:
            return lambda input: target.run_as_node(CURRENT_TASK.get(), input)
        if self.is_runnable:
            invoke = target.ainvoke if driver.is_async else target.invoke
            return lambda input: invoke(input, _task().config)
        if [(name, required) for name, _, required in self._sources] == [("runtime", True)]:
            # The commonest by far, and worth sparing a dict and a call with `**`.
            return driver.adapt(self, lambda input: target(input, runtime=_task().runtime))
        if self.injected:
            return driver.adapt(self, lambda input: target(input, **self.injections()))
        return driver.adapt(self, target)

    def injections(self) -> dict[str, Any]:
        """The arguments that it takes from the running task."""
        task, extras = CURRENT_TASK.get(), {}
        for name, source, required in self._sources:
            if (value := source(task)) is not None or required:
                extras[name] = value
        return extras


def _task() -> Task:
    task = CURRENT_TASK.get()
    assert task
    return task


def _wants_injection(parameter: inspect.Parameter, target: Any) -> bool:
    if parameter.name not in _INJECTABLE or parameter.name in getattr(target, "keywords", ()):
        return False
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        return False
    if parameter.default in (parameter.empty, None) or parameter.annotation is parameter.empty:
        return True
    # A real default and a type of its own: the name is a coincidence.
    mentions = _INJECTABLE[parameter.name][0].split("|")
    return any(word in str(parameter.annotation) for word in mentions)


def _signature(target: Any) -> inspect.Signature:
    try:
        return inspect.signature(target)
    except ValueError:  # some builtins have none
        return inspect.Signature()


def _innermost(target: Any) -> Any:
    if type(target) is FunctionType and not vars(target):
        return target
    while isinstance(target, functools.partial):
        target = target.func
    if not (inspect.isroutine(target) or inspect.isclass(target)):
        target = target.__call__
    return inspect.unwrap(target)


def _is_async(target: Any) -> bool:
    if type(target) is FunctionType and not vars(target):
        return bool(target.__code__.co_flags & inspect.CO_COROUTINE)
    while isinstance(target, functools.partial):
        target = target.func
    call = getattr(target, "__call__", None)  # noqa: B004
    return inspect.iscoroutinefunction(target) or inspect.iscoroutinefunction(call)
