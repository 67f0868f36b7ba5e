"""A limit on tool calls."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AIMessage, ToolCall

from stepgraph.agents.middleware._limits import LimitExceededError, Limiting
from stepgraph.agents.middleware.types import AgentState, PrivateStateAttr, Update, hook_config
from stepgraph.channels import UntrackedValue
from stepgraph.engine.driver import Driver
from stepgraph.prebuilt._calling import hook_forms
from stepgraph.prebuilt._tool_outputs import error_message
from stepgraph.prebuilt._turns import last_turn, unanswered

_COUNTS = ("thread_tool_call_count", "run_tool_call_count")
_SKIPPED = "This call did not run, because another in the same turn exceeded the limit."


class ToolCallLimitState(AgentState):
    """The counts are by tool name, or under "__all__"."""

    thread_tool_call_count: NotRequired[Annotated[dict[str, int], PrivateStateAttr]]
    run_tool_call_count: NotRequired[Annotated[dict[str, int], UntrackedValue, PrivateStateAttr]]


class ToolCallLimitExceededError(LimitExceededError):
    def __init__(
        self,
        thread_count: int,
        run_count: int,
        thread_limit: int | None,
        run_limit: int | None,
        tool_name: str | None = None,
    ) -> None:
        super().__init__(thread_count, run_count, thread_limit, run_limit)
        self.tool_name = tool_name

    def __str__(self) -> str:
        passed = (
            f"{s} limit exceeded ({n}/{most} calls)" for s, n, most in self._scopes() if n > most
        )
        subject = f"'{self.tool_name}' tool" if self.tool_name else "Tool"
        return f"{subject} call limit reached: {' and '.join(passed)}."


class ToolCallLimitMiddleware(Limiting):
    """Allows so many calls of `tool_name`, or of all tools, in a thread or one call of the agent.

    A call beyond that is answered with an error, and the agent goes on. With `exit_behavior="end"`
    none of that turn's calls runs and the run ends; with "error" it raises.
    """

    state_schema = ToolCallLimitState

    def __init__(
        self,
        *,
        tool_name: str | None = None,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: Literal["continue", "error", "end"] = "continue",
    ) -> None:
        super().__init__(thread_limit, run_limit, exit_behavior, ("continue", "error", "end"))
        if thread_limit is not None and run_limit is not None and run_limit > thread_limit:
            raise ValueError(
                f"run_limit ({run_limit}) cannot exceed thread_limit ({thread_limit})."
            )
        self.tool_name = tool_name

    @property
    def name(self) -> str:
        return f"{super().name}[{self.tool_name}]" if self.tool_name else super().name

    @hook_config(can_jump_to=["end"])
    async def _count(self, driver: Driver, state: Any, runtime: Any) -> Update:
        asked, answers = last_turn(state["messages"])
        pending = unanswered(asked, answers) if asked else []
        counted = [call for call in pending if self.tool_name in (None, call["name"])]
        if not counted:
            return None
        key = self.tool_name or "__all__"
        in_thread, in_run = (state.get(counts, {}).get(key, 0) for counts in _COUNTS)
        allowed = sum(self._has_room(in_thread + n, in_run + n) for n in range(len(counted)))
        refused = counted[allowed:]
        if refused and self.exit_behavior != "continue":
            return self._stop(pending, refused, in_thread + len(counted), in_run + len(counted))
        totals = zip(_COUNTS, (in_thread, in_run), strict=True)
        update: dict[str, Any] = {c: {**state.get(c, {}), key: n + allowed} for c, n in totals}
        return {**update, "messages": self._refuse(refused)} if refused else update

    after_model, aafter_model = hook_forms(_count)

    def _stop(
        self, pending: Sequence[ToolCall], refused: Sequence[ToolCall], in_thread: int, in_run: int
    ) -> Update:
        error = ToolCallLimitExceededError(
            in_thread, in_run, self.thread_limit, self.run_limit, self.tool_name
        )
        if self.exit_behavior == "error":
            raise error
        skipped = [error_message(call, _SKIPPED) for call in pending if call not in refused]
        messages = [*self._refuse(refused), *skipped, AIMessage(str(error))]
        return {"jump_to": "end", "messages": messages}

    def _refuse(self, calls: Sequence[ToolCall]) -> list[Any]:
        what = f"call '{self.tool_name}' again" if self.tool_name else "make additional tool calls"
        return [error_message(call, f"Tool call limit exceeded. Do not {what}.") for call in calls]
