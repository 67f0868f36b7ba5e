"""A limit on model calls."""

from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AIMessage

from stepgraph.agents.middleware._limits import LimitExceededError, Limiting
from stepgraph.agents.middleware.types import AgentState, PrivateStateAttr, Update, hook_config
from stepgraph.channels import UntrackedValue
from stepgraph.engine.driver import Driver
from stepgraph.prebuilt._calling import hook_forms


class ModelCallLimitState(AgentState):
    thread_model_call_count: NotRequired[Annotated[int, PrivateStateAttr]]
    run_model_call_count: NotRequired[Annotated[int, UntrackedValue, PrivateStateAttr]]


class ModelCallLimitExceededError(LimitExceededError):
    def __str__(self) -> str:
        reached = (f"{scope} limit ({n}/{most})" for scope, n, most in self._scopes() if n >= most)
        return f"Model call limits exceeded: {', '.join(reached)}"


class ModelCallLimitMiddleware(Limiting):
    """Allows so many model calls in a thread, or in one call of the agent.

    Then it ends the run with a message that says so, or raises if `exit_behavior` is "error".
    """

    state_schema = ModelCallLimitState

    def __init__(
        self,
        *,
        thread_limit: int | None = None,
        run_limit: int | None = None,
        exit_behavior: Literal["end", "error"] = "end",
    ) -> None:
        super().__init__(thread_limit, run_limit, exit_behavior, ("end", "error"))

    # Counted before the call: another hook's jump can skip whatever comes after it.
    @hook_config(can_jump_to=["end"])
    async def _count(self, driver: Driver, state: Any, runtime: Any) -> Update:
        in_thread = state.get("thread_model_call_count", 0)
        in_run = state.get("run_model_call_count", 0)
        if self._has_room(in_thread, in_run):
            return {"thread_model_call_count": in_thread + 1, "run_model_call_count": in_run + 1}
        error = ModelCallLimitExceededError(in_thread, in_run, self.thread_limit, self.run_limit)
        if self.exit_behavior == "error":
            raise error
        return {"jump_to": "end", "messages": [AIMessage(str(error))]}

    before_model, abefore_model = hook_forms(_count)
