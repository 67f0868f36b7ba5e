"""Trying again, for models and tools alike."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from langchain_core.exceptions import ModelError

from stepgraph.agents.middleware.types import AgentMiddleware
from stepgraph.engine.driver import Driver
from stepgraph.prebuilt._calling import Handler
from stepgraph.prebuilt._tool_errors import is_control_flow

ErrorFilter: TypeAlias = type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], bool]
OnFailure: TypeAlias = Literal["error", "continue"] | Callable[[Exception], str]


def default_retry_on(error: Exception) -> bool:
    """Anything but a failure that its provider says will only happen again."""
    return not isinstance(error, ModelError) or error.is_retryable


def matches(error: Exception, wanted: ErrorFilter) -> bool:
    if is_control_flow(error):
        return False
    return isinstance(error, wanted) if isinstance(wanted, type | tuple) else wanted(error)


@dataclass(kw_only=True, eq=False)
class Retrying(AgentMiddleware):
    max_retries: int = 2
    retry_on: ErrorFilter = default_retry_on
    on_failure: OnFailure = "continue"
    backoff_factor: float = 2.0
    initial_delay: float = 1.0
    max_delay: float = 60.0
    jitter: bool = True

    def __post_init__(self) -> None:
        for name in ("max_retries", "backoff_factor", "initial_delay", "max_delay"):
            if getattr(self, name) < 0:
                raise ValueError(f"{name} must be >= 0")
        if not callable(self.on_failure) and self.on_failure not in ("error", "continue"):
            raise ValueError("on_failure must be 'continue', 'error' or a function.")

    async def with_retries(self, driver: Driver, request: Any, handler: Handler) -> Any:
        delay, attempt = self.initial_delay, 0
        while True:
            attempt += 1
            try:
                return await handler(request)
            except Exception as error:
                if not matches(error, self.retry_on):
                    raise
                if attempt > self.max_retries:
                    if self.on_failure == "error":
                        raise
                    return self._report(request, self._describe(request, error, attempt))
            delay = min(delay, self.max_delay)
            await driver.sleep(delay * random.uniform(0.75, 1.25) if self.jitter else delay)
            delay *= self.backoff_factor or 1

    def _describe(self, request: Any, error: Exception, attempts: int) -> str:
        if callable(self.on_failure):
            return self.on_failure(error)
        tries = "1 attempt" if attempts == 1 else f"{attempts} attempts"
        return self._wording(request, f"after {tries} with {type(error).__name__}: {error}")

    def _wording(self, request: Any, how: str) -> str:
        raise NotImplementedError

    def _report(self, request: Any, text: str) -> Any:
        raise NotImplementedError
