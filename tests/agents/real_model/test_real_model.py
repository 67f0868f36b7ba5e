"""A real model behind the OpenAI protocol. It is tiny, so the tests judge shapes, not answers."""

import os
import socket
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
from langchain_core.tools import tool
from pydantic import BaseModel

from stepgraph.agents import create_agent
from stepgraph.agents.middleware import ModelCallLimitMiddleware, wrap_model_call
from stepgraph.agents.structured_output import ProviderStrategy
from stepgraph.prebuilt import ToolRuntime
from tests.support.missing import missing

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PREFIX = Path(os.environ.get("STEPGRAPH_MODEL") or CACHE / "stepgraph-model")


@pytest.fixture(scope="module")
def base_url():
    program, weights = PREFIX / "llama/bin/llama-server", PREFIX / "smol.gguf"
    if not (program.exists() and weights.exists()):
        missing("The real-model tests need llama.cpp and a model: run .ci/install-model")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    template = Path(__file__).with_name("tools.jinja")
    options = f"--host 127.0.0.1 --port {port} -t 1 -c 2048 -np 1 --offline --jinja".split()
    command = [program, "-m", weights, "--chat-template-file", template, *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(server, f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def wait_for(server, url):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        try:
            return urllib.request.urlopen(url, timeout=30).close()
        except OSError:
            time.sleep(0.1)
    return pytest.fail("llama-server did not start")


@pytest.fixture
def model(base_url):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(base_url=base_url, api_key="x", model="smol", temperature=0, max_tokens=40)


@dataclass
class Warehouse:
    stock: dict


@tool
def get_stock(item: Literal["lamp", "desk"], runtime: ToolRuntime[Warehouse]) -> int:
    """Look up the stock of an item."""
    return runtime.context.stock[item]


async def test_tokens_stream_and_a_tool_reads_the_context(model):
    limit = ModelCallLimitMiddleware(run_limit=2)
    agent = create_agent(model, [get_stock], middleware=[limit], context_schema=Warehouse)
    question = {"messages": ["Look up the stock of item desk."]}
    context = Warehouse({"lamp": 3, "desk": 71})
    stream = agent.astream(question, context=context, stream_mode="messages")
    pieces = [piece async for piece, _ in stream]

    answer = next(piece for piece in pieces if piece.type == "tool")
    before, after = pieces[: pieces.index(answer)], pieces[pieces.index(answer) + 1 :]
    assert (answer.name, answer.text) == ("get_stock", "71")
    assert sum(bool(piece.tool_call_chunks) for piece in before) > 1
    assert len(after) > 1


def test_a_model_named_by_a_string(base_url, monkeypatch):
    monkeypatch.setenv("OPENAI_API_BASE", base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "x")

    @wrap_model_call
    def briefly(request, handler):
        return handler(request.override(model_settings={"max_tokens": 8, "temperature": 0}))

    agent = create_agent("openai:smol", middleware=[briefly])
    stream = agent.stream({"messages": ["Tell me a story."]}, stream_mode="messages")
    assert 1 < sum(bool(piece.text) for piece, _ in stream) <= 8


class Choice(BaseModel):
    item: Literal["lamp", "desk"]


def test_structured_output_by_the_provider(model):
    agent = create_agent(model, response_format=ProviderStrategy(Choice))
    assert isinstance(agent.invoke({"messages": ["Lamp or desk?"]})["structured_response"], Choice)


def test_a_providers_format_may_go_with_tools(model):
    sent = []

    @wrap_model_call
    def without_calling_one(request, handler):
        sent.extend(request.tools)
        return handler(request.override(tool_choice="none"))

    format, middleware = ProviderStrategy(Choice), [without_calling_one]
    agent = create_agent(model, [get_stock], response_format=format, middleware=middleware)
    assert isinstance(agent.invoke({"messages": ["Lamp or desk?"]})["structured_response"], Choice)
    assert sent == [get_stock]
