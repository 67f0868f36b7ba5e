"""Streams and traces, on a chat model that answers at once."""

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from benchmarks.programs.engine import UNLIMITED, increment, looping
from stepgraph.graph import END, START, MessagesState, StateGraph

QUESTION = {"messages": [("user", "Go on.")]}


class Talker(BaseChatModel):
    tokens: int

    @property
    def _llm_type(self):
        return "talker"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=AIMessage("la " * self.tokens))])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for left in reversed(range(self.tokens)):
            chunk = AIMessageChunk("la ", chunk_position=None if left else "last")
            yield ChatGenerationChunk(message=chunk)

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        for chunk in self._stream(messages):
            yield chunk


def talking(tokens, asynchronous, turns=1):
    model = Talker(tokens=tokens)

    def talk(state):
        return {"messages": [model.invoke(state["messages"][-1:])]}

    async def atalk(state):
        return {"messages": [await model.ainvoke(state["messages"][-1:])]}

    def again(state):
        return "talk" if len(state["messages"]) <= turns else END

    builder = StateGraph(MessagesState).add_node("talk", atalk if asynchronous else talk)
    return builder.add_edge(START, "talk").add_conditional_edges("talk", again).compile()


def messages(tokens, asynchronous, turns=1):
    graph = talking(tokens, asynchronous, turns)

    def run():
        parts = graph.stream(QUESTION, UNLIMITED, stream_mode="messages")
        return "".join(chunk.content for chunk, _ in parts)

    async def arun():
        parts = graph.astream(QUESTION, UNLIMITED, stream_mode="messages")
        return "".join([chunk.content async for chunk, _ in parts])

    return arun if asynchronous else run


def model_alone(tokens, asynchronous):
    """What langchain-core itself spends on a token, with no graph and no callbacks."""
    model = Talker(tokens=tokens)

    def run():
        return "".join(chunk.content for chunk in model.stream(QUESTION["messages"]))

    async def arun():
        return "".join([chunk.content async for chunk in model.astream(QUESTION["messages"])])

    return arun if asynchronous else run


def events(tokens, turns=1):
    graph = talking(tokens, True, turns)

    async def run():
        stream = graph.astream_events(QUESTION, UNLIMITED, version="v2")
        chunks = [e["data"]["chunk"] async for e in stream if e["event"] == "on_chat_model_stream"]
        return "".join(chunk.content for chunk in chunks)

    return run


class Counting(BaseCallbackHandler):
    chains = 0

    def on_chain_end(self, outputs, **kwargs):
        self.chains += 1


def called_back(steps):
    graph = looping(increment, steps).compile()

    def run():
        handler = Counting()
        return graph.invoke({"count": 0}, UNLIMITED | {"callbacks": [handler]}), handler.chains

    return run
