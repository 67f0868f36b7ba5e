"""`@entrypoint`: a function as a graph of one node."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar, get_args, get_origin

from stepgraph import rules
from stepgraph.constants import END, PREVIOUS, START
from stepgraph.engine.action import Action, NativeNode
from stepgraph.engine.boundary import Input
from stepgraph.engine.plan import Plan
from stepgraph.engine.results import write_all
from stepgraph.graph.state import StateGraph
from stepgraph.pregel import Pregel
from stepgraph.schema.hints import resolve
from stepgraph.types import CachePolicy, Checkpointer, RetryPolicy, TimeoutPolicy
from stepgraph.typing import ContextT

if TYPE_CHECKING:
    from stepgraph.cache.base import BaseCache
    from stepgraph.engine.task import Task
    from stepgraph.store.base import BaseStore

R = TypeVar("R")
S = TypeVar("S")


class entrypoint(Generic[ContextT]):
    """Turn a function of one input into a graph.

    Like a node, it may also take `config`, `runtime`, `store` and `writer`. With a checkpointer it
    may take `previous`: what it returned, or saved, the last time on this thread.
    """

    @dataclass(frozen=True, kw_only=True)
    class final(Generic[R, S]):
        """Return `value` to the caller, and keep `save` as the next call's `previous`."""

        value: R
        save: S

    def __init__(
        self,
        checkpointer: Checkpointer = None,
        store: BaseStore | None = None,
        cache: BaseCache[Any] | None = None,
        context_schema: type[ContextT] | None = None,
        cache_policy: CachePolicy | None = None,
        retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
        timeout: float | timedelta | TimeoutPolicy | None = None,
        *,
        allow: rules.Allow = (),
    ) -> None:
        if callable(checkpointer):
            raise TypeError("Call the decorator, as in @entrypoint().")
        self.settings = {"checkpointer": checkpointer, "store": store, "cache": cache}
        self.policies: dict[str, Any] = {
            "cache_policy": cache_policy,
            "retry_policy": retry_policy,
            "timeout": timeout,
        }
        self.context_schema = context_schema
        self.checks = rules.enforced(allow) - {"wrong-type"}

    def __call__(self, function: Callable[..., Any]) -> Pregel[Any, ContextT, Any, Any]:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise NotImplementedError(
                "Generators are not supported in the Functional API. Use get_stream_writer()."
            )
        body = _Body(Action(function))
        given, returned, saved = _types_of(body.action)
        keys = TypedDict("Workflow", {START: given, END: returned, PREVIOUS: saved})  # type: ignore[misc]
        builder = StateGraph(keys, self.context_schema)
        builder.add_node(body.name, body, **self.policies).add_edge(START, body.name)
        plan = Plan(builder, self.checks)
        plan.input = _WholeInput(keys, plan.state)
        plan.state.wrap = _as_update
        plan.state.shown = plan.output.keys = END
        plan.nodes[body.name].view = lambda values: values.get(START)
        builder.input_schema, builder.output_schema = given, returned
        return Pregel(plan, name="LangGraph", stream_eager=True, **self.settings)


class _Body(NativeNode):
    """Whatever the function returns is its value, `None` and a `Command` included."""

    def __init__(self, action: Action) -> None:
        self.action = action
        self.name, self.function, self.blocks = action.name, action.function, action.blocks

    async def run_as_node(self, task: Task, input: Any) -> None:
        run = task.run
        given = run.journal and run.journal.imager.image(run.values, {}, (START, PREVIOUS))
        try:
            result = self.action[task.driver](input)
            result = await result if inspect.iscoroutine(result) else result
        except Exception:
            if given:  # it will run again, and must start from what it started from this time
                run.values = run.values | run.plan.imager.values(given)
            raise
        write_all(task, _as_update(result))


class _WholeInput(Input):
    def read(self, task: Task, given: Any) -> None:
        task.sets[START] = given


def _as_update(result: Any) -> dict[str, Any]:
    if isinstance(result, entrypoint.final):
        return {END: result.value, PREVIOUS: result.save}
    return {END: result, PREVIOUS: result}


def _types_of(action: Action) -> tuple[Any, Any, Any]:
    """The types of its input, of its result, and of what it saves."""
    first = next(iter(action.signature.parameters.values()), None)
    if first is None:
        raise ValueError("Entrypoint function must have at least one parameter")
    annotations = resolve(first.annotation, action.function, {}), action.returns()
    given, returned = (Any if hint is inspect.Signature.empty else hint for hint in annotations)
    if get_origin(returned) is entrypoint.final:
        value, saved = get_args(returned)
        return given, value, saved
    returned = Any if returned is entrypoint.final else returned
    return given, returned, returned
