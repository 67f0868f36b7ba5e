"""Reading the end of a conversation, at a cost that does not grow with its length."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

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


def dispatch(calls: Collection[Any]) -> list[Send]:
    """A task for each call. It carries no state, which would be stored again with every call."""
    return [Send("tools", [{"type": "tool_call", **call}]) for call in calls]
