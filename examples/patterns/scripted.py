"""A chat model that reads from a script, so that the examples run with no key and no network."""

import json
from itertools import count

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

_call_numbers = count(1)


def call(tool, /, **args):
    """A reply that calls a tool. Structured output is a call to its schema's name."""
    return [{"name": tool, "args": args, "id": f"call_{next(_call_numbers)}"}]


class Scripted(BaseChatModel):
    """Gives its replies in turn: text, tool calls, or a function from the prompt to either."""

    replies: list
    repeat: bool = False
    """Whether to give the last reply for ever."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _next(self, messages):
        reply = self.replies[0] if self.repeat and not self.replies[1:] else self.replies.pop(0)
        return reply(messages) if callable(reply) else reply

    def _generate(self, messages, stop=None, run_manager=None, **options):
        reply = self._next(messages)
        message = AIMessage(reply) if isinstance(reply, str) else AIMessage("", tool_calls=reply)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._next(messages)
        if isinstance(reply, str):
            first, *rest = reply.split(" ")
            chunks = [AIMessageChunk(word) for word in (first, *(f" {word}" for word in rest))]
        else:
            parts = [{**c, "args": json.dumps(c["args"]), "index": i} for i, c in enumerate(reply)]
            chunks = [AIMessageChunk("", tool_call_chunks=[part]) for part in parts]
        return (ChatGenerationChunk(message=chunk) for chunk in chunks)


def show(messages):
    for message in messages:
        calls = [f"{c['name']}({c['args']})" for c in getattr(message, "tool_calls", ())]
        speaker = f"{message.type} {message.name}" if message.name else message.type
        print(f"{speaker}:", *filter(None, [message.text, *calls]))
