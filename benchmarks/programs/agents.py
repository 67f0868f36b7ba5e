"""An agent whose scripted model calls a tool a number of times, and then answers."""

from dataclasses import dataclass

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool

from benchmarks.programs.storage import _bytes_in_memory, new_thread
from stepgraph.agents import create_agent
from stepgraph.agents.middleware import (
    ModelCallLimitMiddleware,
    ToolRetryMiddleware,
    dynamic_prompt,
)
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.prebuilt import ToolRuntime

PROMPT = "You look up prices."
QUESTION = "What does everything cost?"


class Scripted(BaseChatModel):
    """Calls `price` until it has done so `calls` times, `width` in each turn."""

    calls: int
    width: int = 1
    tokens: int = 1
    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        made = int(messages[-1].tool_call_id) + 1 if messages[-1].type == "tool" else 0
        numbers = range(made, min(made + self.width, self.calls))
        calls = [{"name": "price", "args": {"item": n}, "id": str(n)} for n in numbers]
        message = AIMessage("" if calls else "Done.", tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages, stop=None, run_manager=None, **options):
        return self._generate(messages)

    def _stream(self, messages, stop=None, run_manager=None, **options):
        for _ in range(self.tokens):
            yield ChatGenerationChunk(message=AIMessageChunk("word "))


@dataclass
class Shop:
    markup: int


def _price(asynchronous=False):
    def price(item: int) -> str:
        """The price of an item."""
        return f"Item {item} costs ${item * 3}."

    async def aprice(item: int) -> str:
        """The price of an item."""
        return price(item)

    return tool("price")(aprice if asynchronous else price)


@tool("price")
def _price_in_context(item: int, runtime: ToolRuntime[Shop]) -> str:
    """The price of an item."""
    return f"Item {item} costs ${item * runtime.context.markup}."


def _said(messages):
    return [(message.type, message.content) for message in messages]


def _agent(calls, saver, width=1, asynchronous=False):
    model, tools = Scripted(calls=calls, width=width), [_price(asynchronous)]
    return create_agent(model, tools, system_prompt=PROMPT, checkpointer=saver)


def loop(calls, width=1):
    agent = _agent(calls, InMemorySaver(), width)

    def run():
        thread = new_thread()
        result = agent.invoke({"messages": [QUESTION]}, thread)
        agent.checkpointer.delete_thread(thread["configurable"]["thread_id"])
        return _said(result["messages"])

    return run


def loop_async(calls):
    agent = _agent(calls, InMemorySaver(), asynchronous=True)

    async def run():
        thread = new_thread()
        result = await agent.ainvoke({"messages": [QUESTION]}, thread)
        agent.checkpointer.delete_thread(thread["configurable"]["thread_id"])
        return _said(result["messages"])

    return run


def with_middleware(calls):
    """Streamed updates, three middleware, and a tool that reads the context."""

    @dynamic_prompt
    def prompt(request):
        return PROMPT

    agent = create_agent(
        Scripted(calls=calls),
        [_price_in_context],
        middleware=[prompt, ModelCallLimitMiddleware(run_limit=calls + 1), ToolRetryMiddleware()],
        context_schema=Shop,
        checkpointer=InMemorySaver(),
    )

    def run():
        thread = new_thread()
        updates = list(agent.stream({"messages": [QUESTION]}, thread, context=Shop(3)))
        agent.checkpointer.delete_thread(thread["configurable"]["thread_id"])
        return [_said(update["tools"]["messages"]) for update in updates if "tools" in update]

    return run


def direct(calls):
    """The same model and tool calls, with no agent and nothing stored."""
    model, price, system = Scripted(calls=calls), _price(), SystemMessage(PROMPT)

    def run():
        messages = [HumanMessage(QUESTION)]
        while True:
            messages.append(reply := model.invoke([system, *messages]))
            if not reply.tool_calls:
                return _said(messages)
            messages += map(price.invoke, reply.tool_calls)

    return run


def direct_async(calls):
    model, price, system = Scripted(calls=calls), _price(asynchronous=True), SystemMessage(PROMPT)

    async def run():
        messages = [HumanMessage(QUESTION)]
        while True:
            messages.append(reply := await model.ainvoke([system, *messages]))
            if not reply.tool_calls:
                return _said(messages)
            messages += [await price.ainvoke(call) for call in reply.tool_calls]

    return run


def size(calls):
    def run():
        agent = _agent(calls, InMemorySaver())
        result = agent.invoke({"messages": [QUESTION]}, new_thread())
        return _bytes_in_memory(agent.checkpointer), _said(result["messages"])

    return run


def tokens(tokens):
    agent = create_agent(Scripted(calls=0, tokens=tokens), checkpointer=InMemorySaver())

    def run():
        stream = agent.stream({"messages": [QUESTION]}, new_thread(), stream_mode="messages")
        return "".join(chunk.content for chunk, _ in stream)

    return run


def tokens_direct(tokens):
    model = Scripted(calls=0, tokens=tokens)
    return lambda: "".join(chunk.content for chunk in model.stream(QUESTION))
