"""Finding the hooks that a middleware has, and running the before and after ones as nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, get_args

from stepgraph.agents.middleware.types import AgentMiddleware, JumpTo
from stepgraph.engine.action import NativeNode
from stepgraph.errors import RuleError
from stepgraph.prebuilt._calling import Hook, call_action, taking_runtime
from stepgraph.types import Command

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

_JUMPS = get_args(JumpTo)


def check_middleware(middleware: Sequence[Any]) -> None:
    names: set[str] = set()
    for one in middleware:
        if not isinstance(one, AgentMiddleware):
            raise TypeError(_not_middleware(one))
        if one.name in names:
            raise AssertionError(
                f"Please remove duplicate middleware instances: two are named '{one.name}'."
            )
        names.add(one.name)


def _not_middleware(given: Any) -> str:
    if isinstance(given, type):
        return f"The middleware {given.__name__} is a class. Pass an instance: {given.__name__}()."
    name = getattr(given, "__name__", type(given).__name__)
    if any(cls.__module__.startswith("langchain.") for cls in type(given).__mro__):
        return (
            f"The middleware {name} is built on langchain.agents. Import from "
            "stepgraph.agents.middleware; or use langchain's create_agent too, and start the "
            "program with `stepgraph exec app.py`, or call stepgraph.compat.install() first."
        )
    return f"{name} is not middleware. Subclass AgentMiddleware, or decorate it: @before_model."


def hooks_of(
    middleware: Sequence[AgentMiddleware], kind: str
) -> Iterator[tuple[AgentMiddleware, Hook]]:
    for one in middleware:
        plain, awaitable = _depth(one, kind), _depth(one, f"a{kind}")
        if plain is not None and awaitable is not None and plain < awaitable:
            awaitable = None  # a subclass changed the sync form, and asyncio must not go round it
        if plain is not None or awaitable is not None:
            forms = (
                None if plain is None else getattr(one, kind),
                None if awaitable is None else getattr(one, f"a{kind}"),
            )
            yield one, Hook(f"{one.name}.{kind}", *forms)


def _depth(middleware: AgentMiddleware, method: str) -> int | None:
    """How far up its classes a method is defined, unless that is only in the base."""
    owners = (middleware, *type(middleware).__mro__)
    depth, owner = next((n, o) for n, o in enumerate(owners) if method in vars(o))
    return None if owner is AgentMiddleware else depth


class HookNode(NativeNode):
    def __init__(self, middleware: AgentMiddleware, hook: Hook) -> None:
        self.name = hook.name
        self.hook = hook
        self.trace_policy = middleware.trace_policy
        forms = [form for form in (hook.plain, hook.awaitable) if form]
        self.plain, self.awaitable = taking_runtime(forms[0]), taking_runtime(forms[-1])
        # An override may return what `super()` gives, so it inherits the jumps.
        kind = hook.name.rpartition(".")[2]
        inherited = [vars(cls).get(kind) for cls in type(middleware).__mro__]
        declared = (
            j for form in (*forms, *inherited) for j in getattr(form, "__can_jump_to__", ())
        )
        self.jumps: Sequence[str] = list(dict.fromkeys(declared))
        if unknown := [jump for jump in self.jumps if jump not in _JUMPS]:
            raise ValueError(f"{self.name} has can_jump_to={unknown}. Choose from {list(_JUMPS)}.")

    async def run_as_node(self, task: Task, state: Any) -> Any:
        self.hook.check(task.driver)
        action = self.awaitable if task.driver.is_async else self.plain
        result = await call_action(action, task, state)
        update = result.update if isinstance(result, Command) else result
        if not (isinstance(update, dict) and (jump := update.get("jump_to"))):
            return result
        if jump not in self.jumps and "undeclared-goto" in task.run.plan.checks:
            raise self._undeclared(jump)
        skips_model = jump == "end" and ".before_" in self.name
        if skips_model and result is update and state.get("structured_response") is not None:
            return {"structured_response": None, **update}  # it answered an earlier question
        return result

    def _undeclared(self, jump: Any) -> RuleError:
        fix = f"Declare it: can_jump_to=['{jump}'], on its decorator or with @hook_config."
        return RuleError(
            "undeclared-goto",
            f"Hook '{self.name}' returns jump_to={jump!r}, which it has not "
            f"declared. {fix if jump in _JUMPS else f'A jump is one of {list(_JUMPS)}.'}",
            node=self.name,
            key="jump_to",
        )
