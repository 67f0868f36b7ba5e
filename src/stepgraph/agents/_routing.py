"""Where an agent goes after a hook, after the model and after its tools."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from langchain_core.messages import AIMessage, ToolMessage

from stepgraph.agents.structured_output import StructuredOutputError
from stepgraph.engine.action import NativeNode
from stepgraph.prebuilt._turns import dispatch, last_turn, unanswered
from stepgraph.types import Send

if TYPE_CHECKING:
    from stepgraph.engine.task import Task

_MOST_PLAIN_REPLIES = 3


@dataclass(frozen=True)
class Loop:
    """The places in one agent, and what ends its loop."""

    entry: str
    """The first node of a turn."""
    exit: str
    has_tools: bool
    direct_tools: Collection[str]
    response_tools: Collection[str]

    def place(self, jump: str) -> str:
        return {"model": self.entry, "end": self.exit, "tools": "tools"}[jump]

    def pending(self, asked: AIMessage | None, answers: Sequence[ToolMessage]) -> list[Send]:
        if asked is None or not self.has_tools:
            return []
        calls: list[Any] = unanswered(asked, answers)
        if asked.invalid_tool_calls:
            settled = {None, *(answer.tool_call_id for answer in answers)}
            calls += [call for call in asked.invalid_tool_calls if call["id"] not in settled]
        # One task, so that its router sees every answer: any error sends the model back to work.
        may_end = len(calls) > 1 and all(call["name"] in self.direct_tools for call in calls)
        return dispatch(calls, together=may_end)

    def has_responded(self, state: Any, answers: Sequence[ToolMessage]) -> bool:
        return state.get("structured_response") is not None and any(
            answer.name in self.response_tools and answer.status != "error" for answer in answers
        )


class AfterHook(NativeNode):
    name = "jump"

    def __init__(self, loop: Loop, jumps: Sequence[str], next: str) -> None:
        self.loop = loop
        self.jumps = [jump for jump in jumps if jump != "tools" or loop.has_tools]
        self.next = next
        self.ends = [next, *map(loop.place, self.jumps)]

    async def run_as_node(self, task: Task, state: Any) -> Any:
        if (jump := state.get("jump_to")) not in self.jumps:
            return self.next
        if jump == "tools":
            return self.loop.pending(*last_turn(state["messages"])) or self.next
        return self.loop.place(jump)


class AfterModel(NativeNode):
    name = "after_model"

    def __init__(self, loop: Loop, *, may_repeat: bool, must_respond: bool) -> None:
        self.loop = loop
        self.must_respond = must_respond
        self.ends = [loop.exit, *["tools"] * loop.has_tools, *[loop.entry] * may_repeat]

    async def run_as_node(self, task: Task, state: Any) -> Any:
        loop = self.loop
        if (jump := state.get("jump_to")) in ("model", "end"):
            return loop.place(jump)
        asked, answers = last_turn(state["messages"])
        if sends := loop.pending(asked, answers):
            return sends
        if answers and asked and (asked.tool_calls or asked.invalid_tool_calls):
            # All were answered without a tool running.
            return loop.exit if loop.has_responded(state, answers) else loop.entry
        if self.must_respond and asked and state.get("structured_response") is None:
            _refuse_endless_prose(state["messages"], asked)
            return loop.entry
        return loop.exit


def _refuse_endless_prose(messages: Sequence[Any], latest: AIMessage) -> None:
    replies = messages[-_MOST_PLAIN_REPLIES:]
    if sum(isinstance(message, AIMessage) for message in replies) == _MOST_PLAIN_REPLIES:
        error = StructuredOutputError(
            f"The model replied {_MOST_PLAIN_REPLIES} times without a structured response. Use a "
            "model that honours tool_choice, or response_format=ProviderStrategy(...)."
        )
        error.ai_message = latest
        raise error


class AfterTools(NativeNode):
    """Each task asks it, and sees no answer from this step but its own."""

    name = "after_tools"

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.ends = [loop.entry, *[loop.exit] * bool(loop.direct_tools or loop.response_tools)]

    async def run_as_node(self, task: Task, state: Any) -> str:
        loop = self.loop
        if len(self.ends) == 1:
            return loop.entry
        asked, answers = last_turn(state["messages"])
        if loop.has_responded(state, answers):
            return loop.exit
        calls: list[Any] = [*asked.tool_calls, *asked.invalid_tool_calls] if asked else []
        names = {call["id"]: call["name"] for call in calls if call["id"] is not None}
        names |= {answer.tool_call_id: answer.name or "" for answer in answers if answer.name}
        all_direct = names and all(name in loop.direct_tools for name in names.values())
        failed = any(answer.status == "error" for answer in answers)
        return loop.exit if all_direct and not failed else loop.entry
