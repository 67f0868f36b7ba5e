"""A conversation's latest turn, at a cost that does not grow with its length."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from stepgraph.types import Send


def last_turn(messages: Sequence[Any]) -> tuple[AIMessage | None, list[ToolMessage]]:
    """The model's latest message, and the tools' answers since."""
    answers: list[ToolMessage] = []
    for message in reversed(messages):
        kinds = type(message).__mro__  # isinstance is slow on Pydantic's classes
        if AIMessage in kinds:
            return message, answers[::-1]
        if ToolMessage in kinds:
            answers.append(message)
    return None, answers[::-1]


def unanswered(asked: AIMessage, answers: Sequence[ToolMessage]) -> list[ToolCall]:
    answered = {answer.tool_call_id for answer in answers}
    return [call for call in asked.tool_calls if call["id"] not in answered]


def give_ids(message: Any) -> None:
    """Some models repeat an id, or give none. An answer or a decision must fit only one call."""
    taken: set[str | None] = {None}
    for call in getattr(message, "tool_calls", ()):
        if call["id"] in taken:
            call["id"] = f"call_{uuid4().hex}"
        taken.add(call["id"])


def dispatch(calls: Collection[Any], *, together: bool = False) -> list[Send]:
    """A task for each call, or one for all. State is left out: each would store it again."""
    typed = [{"type": "tool_call", **call} for call in calls]
    return [Send("tools", typed)] if together else [Send("tools", [call]) for call in typed]
