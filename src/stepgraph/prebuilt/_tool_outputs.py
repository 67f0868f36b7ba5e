"""From what tools return to what a node returns. Each call must end with exactly one answer."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, TypeAlias

from langchain_core.messages import RemoveMessage, ToolCall, ToolMessage, convert_to_messages
from langchain_core.tools.base import TOOL_MESSAGE_BLOCK_TYPES

from stepgraph.graph.message import REMOVE_ALL_MESSAGES
from stepgraph.types import Command, Send

Output: TypeAlias = ToolMessage | Command[Any]


def msg_content_output(output: Any) -> Any:
    """`output` as a message's content: text and content blocks as they are, the rest as JSON."""
    if isinstance(output, str) or (isinstance(output, list) and all(map(_is_block, output))):
        return output
    try:
        return json.dumps(output, ensure_ascii=False)
    except (TypeError, ValueError):
        return str(output)


def _is_block(item: Any) -> bool:
    return isinstance(item, dict) and item.get("type") in TOOL_MESSAGE_BLOCK_TYPES


def error_message(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")


def checked(output: Any, call: ToolCall, key: str | None) -> Output | list[Output]:
    """What a tool returned, if it answers `call`. `key` is `None` where the state is a list."""
    if not isinstance(output, list):
        output, answers = _read(output, call, key)
        if answers == 0 and isinstance(output, Command) and _must_answer(output, key):
            raise ValueError(
                f"Expected to have a matching ToolMessage in Command.update for tool "
                f"'{call['name']}': a model needs an answer to each call. Add "
                "ToolMessage(text, tool_call_id=runtime.tool_call_id) to the update's messages."
            )
        return output  # type: ignore[no-any-return]
    outputs = [_read(item, call, key) for item in output]
    if (answers := sum(count for _, count in outputs)) != 1:
        raise ValueError(
            f"Tool '{call['name']}' returned a list with {answers} messages bound to "
            f"tool_call_id {call['id']!r}. It must have exactly one."
        )
    return [item for item, _ in outputs]


def from_wrapper(output: Any, call: ToolCall) -> Any:
    """A text would join the conversation as the user's, and `None` would fail in the reducer."""
    if not isinstance(output, ToolMessage | Command | list | dict):
        raise TypeError(
            f"wrap_tool_call returned {'None' if output is None else type(output).__name__} for "
            f"'{call['name']}'. Return what handler(request) gives, a ToolMessage or a Command."
        )
    return output


def _read(output: Any, call: ToolCall, key: str | None) -> tuple[Output, int]:
    """The output in its final form, and how many answers to `call` it holds."""
    if isinstance(output, Command):
        return _read_command(output, call, key)
    if not isinstance(output, ToolMessage):
        why = " The call has no id, which its answer needs." if call["id"] is None else ""
        raise TypeError(f"Tool {call['name']} returned unexpected type: {type(output)}.{why}")
    if type(output.content) is not str:
        output.content = msg_content_output(output.content)
    return output, int(output.tool_call_id == call["id"])


def _read_command(command: Command[Any], call: ToolCall, key: str | None) -> tuple[Output, int]:
    update = command.update
    if not isinstance(update, dict | list):
        return command, 0
    if isinstance(update, dict) != bool(key):
        raise ValueError(
            f"Tool '{call['name']}' returned a Command whose update is a {type(update).__name__}, "
            f"but the input of its ToolNode calls for a {'dict' if key else 'list'}."
        )
    if key and key not in update:
        return command, 0
    messages = messages_in(update, key)
    answers = 0
    for place, message in enumerate(messages):
        if message.type == "tool" and message.tool_call_id == call["id"]:
            messages[place] = message.model_copy(update={"name": call["name"]})
            answers += 1
    update = {**update, key: messages} if isinstance(update, dict) else messages
    return Command(graph=command.graph, update=update, goto=command.goto), answers


def messages_in(update: Any, key: str | None) -> list[Any]:
    written = update.get(key, []) if key else update
    return convert_to_messages(written if isinstance(written, list) else [written])


def _must_answer(command: Command[Any], key: str | None) -> bool:
    if command.graph is not None or not isinstance(command.update, dict | list):
        return False
    messages = messages_in(command.update, key)
    return not any(isinstance(m, RemoveMessage) and m.id == REMOVE_ALL_MESSAGES for m in messages)


def combine(results: Sequence[Any], key: str | None) -> Any:
    """One update if every tool gave a message, and otherwise a list of updates and commands."""
    outputs = [one for r in results for one in (r if isinstance(r, list) else [r])]
    if not any(isinstance(output, Command) for output in outputs):
        return {key: outputs} if key else outputs
    combined: list[Any] = []
    sends: list[Send] = []
    for output in outputs:
        if not isinstance(output, Command):
            combined.append({key: [output]} if key else [output])
        elif _only_sends_to_parent(output):
            sends += output.goto  # type: ignore[arg-type]
        else:
            combined.append(output)
    return [*combined, Command(graph=Command.PARENT, goto=sends)] if sends else combined


def _only_sends_to_parent(command: Command[Any]) -> bool:
    return (
        command.graph == Command.PARENT
        and command.update is None
        and isinstance(command.goto, list)
        and bool(command.goto)
        and all(isinstance(target, Send) for target in command.goto)
    )
