"""All that runs inside Temporal. It knows a thread's id, and nothing of what the thread holds."""

from __future__ import annotations

from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

WORKFLOW = "stepgraph-thread"
WAKE = "wake"
TAKE_TURN = "take-turn"

# The activity never raises, so this applies only to workers that fall silent. How often a run may
# be cut short is counted in Postgres.
_UNTIL_TAKEN = RetryPolicy(initial_interval=timedelta(milliseconds=100), backoff_coefficient=1)
# Workers cache no workflow, so each task replays the history.
_HISTORY_EVENTS = 60


@workflow.defn(name=WORKFLOW)
class ThreadWorkflow:
    """Gives a thread turns on the workers, one at a time, until it has no unfinished run."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        """There may be a run that the current turn did not see."""
        self._woken = True

    @workflow.run
    async def run(self, thread_id: str, takeover_seconds: int) -> None:
        while workflow.info().get_current_history_length() < _HISTORY_EVENTS:
            self._woken = False
            next_in: float | None = await workflow.execute_activity(
                TAKE_TURN,
                thread_id,
                start_to_close_timeout=timedelta(days=3650),
                heartbeat_timeout=timedelta(seconds=takeover_seconds),
                retry_policy=_UNTIL_TAKEN,
            )
            if next_in is None and not self._woken:
                return
            if next_in:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._woken, timeout=next_in)
        workflow.continue_as_new(args=[thread_id, takeover_seconds])
