"""What the limits on model calls and on tool calls share."""

from collections.abc import Collection

from stepgraph.agents.middleware.types import AgentMiddleware


class Limiting(AgentMiddleware):
    def __init__(
        self,
        thread_limit: int | None,
        run_limit: int | None,
        exit_behavior: str,
        behaviors: Collection[str],
    ) -> None:
        if thread_limit is None and run_limit is None:
            raise ValueError("At least one limit must be specified (thread_limit or run_limit)")
        if exit_behavior not in behaviors:
            raise ValueError(f"Invalid exit_behavior: {exit_behavior!r}. Use one of {behaviors}.")
        self.thread_limit = thread_limit
        self.run_limit = run_limit
        self.exit_behavior = exit_behavior

    def _has_room(self, in_thread: int, in_run: int) -> bool:
        """Whether one more call may follow that many."""
        counts = ((in_thread, self.thread_limit), (in_run, self.run_limit))
        return all(limit is None or count < limit for count, limit in counts)


class LimitExceededError(Exception):
    def __init__(
        self, thread_count: int, run_count: int, thread_limit: int | None, run_limit: int | None
    ) -> None:
        super().__init__(thread_count, run_count, thread_limit, run_limit)
        self.thread_count = thread_count
        self.run_count = run_count
        self.thread_limit = thread_limit
        self.run_limit = run_limit

    def _scopes(self) -> list[tuple[str, int, int]]:
        """The name, count and limit of each scope that has a limit."""
        both = (
            ("thread", self.thread_count, self.thread_limit),
            ("run", self.run_count, self.run_limit),
        )
        return [(scope, count, limit) for scope, count, limit in both if limit is not None]
