"""`@task`: a function whose calls run concurrently, and whose results are recorded."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from types import MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from stepgraph._current import current_task
from stepgraph._lazy import lazy
from stepgraph.engine.action import Action
from stepgraph.engine.calls import Arguments, CallFuture, start_call
from stepgraph.engine.driver import Driver, asyncio_driver
from stepgraph.engine.plan import Node
from stepgraph.engine.policies import cache_namespace
from stepgraph.engine.spec import NodeSpec, Policies
from stepgraph.types import CachePolicy, RetryPolicy, TimeoutPolicy

if TYPE_CHECKING:
    from stepgraph.cache.base import BaseCache

P = ParamSpec("P")
T = TypeVar("T")


class _Spreading(Action):
    """Calls its target with a call's own arguments."""

    instant = False

    def _call_for(self, driver: Driver) -> Callable[[Arguments], Any]:
        target, names = self.target, list(self.signature.parameters)

        def call(arguments: Arguments) -> Any:
            args, kwargs = arguments
            given = {*names[: len(args)], *kwargs}
            extras = {n: v for n, v in self.injections().items() if n not in given}
            return target(*args, **kwargs, **extras)

        return driver.adapt(self, call if self.injected else lambda a: target(*a[0], **a[1]))


class TaskFunction(Generic[P, T]):
    def __init__(self, function: Callable[P, Any], name: str | None, policies: Policies) -> None:
        functools.update_wrapper(self, function)
        self.func = function
        action = _Spreading(function)
        self.__name__ = name or action.name
        self.node = Node(self.__name__, 0, NodeSpec(action=action), dict, policies)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> CallFuture[T]:
        caller = current_task(f"the task '{self.__name__}'")
        if caller.run.is_stored:
            self._registered  # noqa: B018
        return start_call(caller, self.node, (args, kwargs))  # type: ignore[no-any-return]

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    @lazy
    def _registered(self) -> None:
        """A process that resumes a thread must know a result's class before it has made one."""
        from stepgraph.checkpoint.codec import register_annotation

        register_annotation(self.node.action.returns())

    def clear_cache(self, cache: BaseCache[Any]) -> None:
        cache.clear([cache_namespace(self.node)])

    async def aclear_cache(self, cache: BaseCache[Any]) -> None:
        await asyncio_driver().blocking(self.clear_cache, cache)


@overload
def task(function: Callable[P, Awaitable[T]], /, **options: Any) -> TaskFunction[P, T]: ...
@overload
def task(function: Callable[P, T], /, **options: Any) -> TaskFunction[P, T]: ...
@overload
def task(
    *,
    name: str | None = None,
    retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
    cache_policy: CachePolicy | None = None,
    timeout: float | timedelta | TimeoutPolicy | None = None,
) -> Callable[[Callable[P, Awaitable[T]] | Callable[P, T]], TaskFunction[P, T]]: ...
def task(  # type: ignore[misc]
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    retry_policy: RetryPolicy | Sequence[RetryPolicy] | None = None,
    cache_policy: CachePolicy | None = None,
    timeout: float | timedelta | TimeoutPolicy | None = None,
) -> Any:
    """Make a function return a future when it is called inside an entrypoint or a node.

    When the caller runs again after a pause or a failure, a call with the same arguments gets
    the result that was recorded for it.
    """
    policies = Policies.of(retry_policy, cache_policy, timeout)
    decorate = functools.partial(TaskFunction, name=name, policies=policies)
    return decorate if function is None else decorate(function)
