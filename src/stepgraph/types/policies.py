"""Policies that a node or task runs under."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from stepgraph.errors import InvalidUpdateError

_WILL_RECUR = (
    ArithmeticError,
    ImportError,
    InvalidUpdateError,
    LookupError,
    NameError,
    OSError,
    ReferenceError,
    RuntimeError,
    StopAsyncIteration,
    StopIteration,
    SyntaxError,
    TypeError,
    ValueError,
)


def default_retry_on(error: Exception) -> bool:
    """Retry what may pass by itself: connections, server errors and unfamiliar exceptions."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(status, int):
        return status >= 500 or status in (408, 429)
    # The connection errors and timeouts of `requests` are plain OSErrors, told by `request`.
    lost_request = isinstance(error, OSError) and hasattr(error, "request")
    if isinstance(error, ConnectionError) or (lost_request and not isinstance(error, ValueError)):
        return True
    return not isinstance(error, _WILL_RECUR)


class RetryPolicy(NamedTuple):
    """How often, and how far apart, a failing node is tried. Intervals are in seconds."""

    initial_interval: float = 0.5
    backoff_factor: float = 2.0
    max_interval: float = 128.0
    max_attempts: int = 3
    jitter: bool = True
    retry_on: type[Exception] | Sequence[type[Exception]] | Callable[[Exception], bool] = (
        default_retry_on
    )


@dataclass(frozen=True, kw_only=True, slots=True)
class TimeoutPolicy:
    """Limits on one attempt of an async node: in all, and without a sign of progress.

    Progress is `runtime.heartbeat()` and, under `refresh_on="auto"`, anything that the node
    streams or starts.
    """

    run_timeout: float | timedelta | None = None
    idle_timeout: float | timedelta | None = None
    refresh_on: Literal["auto", "heartbeat"] = "auto"

    @classmethod
    def coerce(cls, value: float | timedelta | TimeoutPolicy | None) -> TimeoutPolicy | None:
        """The policy that `value` stands for, with its limits in seconds."""
        if value is None:
            return None
        policy = value if isinstance(value, TimeoutPolicy) else cls(run_timeout=value)
        if policy.run_timeout is None and policy.idle_timeout is None:
            raise ValueError("A TimeoutPolicy needs a run_timeout or an idle_timeout.")
        if policy.refresh_on not in ("auto", "heartbeat"):
            raise ValueError("refresh_on must be 'auto' or 'heartbeat'.")
        return cls(
            run_timeout=_seconds("run_timeout", policy.run_timeout),
            idle_timeout=_seconds("idle_timeout", policy.idle_timeout),
            refresh_on=policy.refresh_on,
        )


def _seconds(name: str, limit: float | timedelta | None) -> float | None:
    seconds = limit.total_seconds() if isinstance(limit, timedelta) else limit
    if seconds is not None and not seconds > 0:
        raise ValueError(f"{name} must be greater than 0.")
    return seconds


@dataclass(frozen=True, kw_only=True, slots=True)
class CachePolicy:
    """Reuse a node's result for `ttl` seconds. By default its whole input is the key."""

    key_func: Callable[..., str | bytes] | None = None
    ttl: float | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class TracePolicy:
    """What a tracer records as a node's input and output. The node itself is unaffected."""

    process_inputs: Callable[[Any], Any] | None = None
    process_outputs: Callable[[Any], Any] | None = None


def omit_payload(_value: Any) -> dict[str, Any]:
    """A `TracePolicy` processor that records nothing."""
    return {}
