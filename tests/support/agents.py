"""A scripted chat model, and a way to run one test on both drivers."""

import asyncio
import itertools

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from pydantic import Field

THREAD = {"configurable": {"thread_id": "1"}}
_ids = itertools.count()


def call(name, /, **args):
    return {"name": name, "args": args, "id": f"call-{next(_ids)}", "type": "tool_call"}


def calling(*calls):
    return AIMessage("", tool_calls=list(calls))


def said(result):
    """The texts after the question, leaving out the model's empty ones."""
    return [message.text for message in result["messages"][1:] if message.text]


class Scripted(BaseChatModel):
    """Gives its replies in turn, raising any that is an exception, and notes its requests."""

    replies: list
    requests: list = Field(default_factory=list)
    options: list = Field(default_factory=list)
    _llm_type = "scripted"

    def __init__(self, *replies, **fields):
        super().__init__(replies=list(replies), **fields)

    def bind_tools(self, tools, **options):
        from langchain_core.utils.function_calling import convert_to_openai_tool

        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.requests.append(messages)
        self.options.append(options)
        reply = self.replies.pop(0)
        if isinstance(reply, Exception):
            raise reply
        message = AIMessage(reply) if isinstance(reply, str) else reply
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        message = self._generate(messages, **options).generations[0].message
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=message.tool_calls))
        for letter in message.text:
            yield ChatGenerationChunk(message=AIMessageChunk(letter))


def _invoke(runnable, *args, **keywords):
    return runnable.invoke(*args, **keywords)


def _ainvoke(runnable, *args, **keywords):
    return asyncio.run(runnable.ainvoke(*args, **keywords))


on_both_drivers = pytest.mark.parametrize("run", [_invoke, _ainvoke], ids=["sync", "async"])
