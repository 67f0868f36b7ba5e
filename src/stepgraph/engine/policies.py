"""What a node may be wrapped in, from the inside out: cache, timeout, retries, error handler."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Sequence
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from stepgraph.engine.action import Action, NativeNode
from stepgraph.engine.crew import is_failure
from stepgraph.errors import NodeError
from stepgraph.types import RetryPolicy

if TYPE_CHECKING:
    from stepgraph.engine.plan import Node
    from stepgraph.engine.task import Task


async def attempt_under_policies(task: Task) -> None:
    await _with_retries(task)
    if (error := _failure(task)) is not None and task.node.handler:
        if task.run.journal:
            task.run.journal.failed(task, error, handled=True)
        hand_to_handler(task, error)
        await _with_retries(task)


def hand_to_handler(task: Task, error: BaseException) -> None:
    """The handler takes the failed node's place in the step, without its edges."""
    assert task.node.handler
    task.reset()
    task.tries, task.first_tried = 1, None
    task.failure = NodeError(task.node.name, error)
    task.node = task.node.handler


async def _with_retries(task: Task) -> None:
    policies = task.node.policies
    timeout = (task.send and task.send.timeout) or policies.timeout
    action = _CACHED if policies.cache and task.run.cache is not None else task.node.action
    task.first_tried = time.time()
    while True:
        tracer = task.run.tracer
        attempt = tracer.attempt(task, action) if tracer else task.attempt(action)
        await (task.driver.limit(task, attempt, timeout) if timeout else attempt)
        error = _failure(task)
        policy = None if error is None else _policy_for(error, policies.retry or ())
        if not policy or task.tries >= policy.max_attempts or task.run.cancelled:
            return
        await task.driver.sleep(_delay(policy, task.tries))
        task.reset()
        task.tries += 1


def _failure(task: Task) -> Exception | None:
    return task.error if is_failure(task.error) else None


def _policy_for(error: Exception, policies: Sequence[RetryPolicy]) -> RetryPolicy | None:
    for policy in policies:
        wanted: Any = policy.retry_on
        if isinstance(wanted, type | Sequence):
            if isinstance(error, wanted if isinstance(wanted, type) else tuple(wanted)):
                return policy
        elif wanted(error):
            return policy
    return None


def _delay(policy: RetryPolicy, tries: int) -> float:
    growth = policy.backoff_factor ** min(tries - 1, 256)
    delay = min(policy.max_interval, policy.initial_interval * growth)
    return delay + random.uniform(0, min(delay, 1)) if policy.jitter else delay


def cache_namespace(node: Node) -> tuple[str, ...]:
    function = node.action.function or getattr(node.action.target, "function", node.action.target)
    named = function if hasattr(function, "__qualname__") else type(function)
    return "__writes__", f"{named.__module__}.{named.__qualname__}", node.name


class _Cached(NativeNode):
    """Stands in for a node's action. What is kept is its outcome, so routers still run."""

    async def run_as_node(self, task: Task, input: Any) -> None:
        cache, policy, driver = task.run.cache, task.node.policies.cache, task.driver
        assert cache is not None
        assert policy

        async def use(method: Callable[[Any], Any], argument: Any) -> Any:
            return await driver.blocking(method, argument) if cache.blocks else method(argument)

        namespace = cache_namespace(task.node)
        shared, own = [(namespace, key) for key in task.cache_keys(input, policy.key_func)]
        if found := await use(cache.get, [own, shared]):
            task.restore(found.get(own) or found[shared])
            return
        result = task.node.action[driver](input)
        task.take(await result if isawaitable(result) else result)
        # An answer belongs to one thread, and an edit in place is not in the outcome.
        if not (task.asked or task.edited):
            key = own if task.saw_its_caller else shared
            await use(cache.set, {key: (task.outcome(), policy.ttl)})


_CACHED = Action(_Cached())
