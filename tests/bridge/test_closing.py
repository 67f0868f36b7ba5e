import itertools

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from stepgraph import MessagesState
from tests.support.graphs import line


def test_closing_a_sync_stream_stops_the_model():
    tokens, most = itertools.count(), 200_000

    class Rambling(BaseChatModel):
        _llm_type = "rambling"

        def _generate(self, *args, **options):
            raise AssertionError("it should stream")

        def _stream(self, *args, **options):
            while next(tokens) < most:
                yield ChatGenerationChunk(message=AIMessageChunk("on "))

    graph = line(MessagesState, talk=lambda state: {"messages": Rambling().invoke("go")}).compile()
    stream = graph.stream({"messages": []}, stream_mode="messages")
    next(stream)
    stream.close()
    assert next(tokens) < most
