"""200 runs at once through one agent, each with a context of its own."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256

import pytest
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool

from stepgraph.agents import create_agent
from stepgraph.agents.middleware import ToolRetryMiddleware, after_model, wrap_model_call
from stepgraph.checkpoint.sqlite import SqliteSaver
from stepgraph.prebuilt import ToolRuntime
from stepgraph.runtime import get_runtime
from tests.support.agents import Scripted, call, calling, said

RUNS = 200


@dataclass
class Caller:
    number: int
    secret: str


def digest(caller):
    return sha256(caller.secret.encode()).hexdigest()


class Echo(Scripted):
    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.requests.append([messages, options, run_manager.metadata])
        reply = AIMessage("done") if messages[1:] else calling(call("sign"), call("sign", bad=[]))
        return ChatResult(generations=[ChatGeneration(message=reply)])


def agent_of(model, saver):
    threads, tasks = threading.Barrier(RUNS, timeout=120), asyncio.Barrier(RUNS)

    def sign(runtime: ToolRuntime[Caller], bad: int = 0) -> str:
        """Sign."""
        threads.wait()  # so every run is inside its tool at once
        return f"{digest(runtime.context)} {digest(get_runtime().context)}"

    async def asign(runtime: ToolRuntime[Caller], bad: int = 0) -> str:
        await tasks.wait()
        return f"{digest(runtime.context)} {digest(get_runtime().context)}"

    @wrap_model_call
    def around(request, handler):
        assert request.messages[0].text == f"question {request.runtime.context.number}"
        return handler(request)

    @after_model
    def after(state, runtime):
        assert state["messages"][0].text == f"question {runtime.context.number}"

    tools = [StructuredTool.from_function(sign, asign)]
    middleware = [around, after, ToolRetryMiddleware(max_retries=0)]
    return create_agent(
        model, tools, middleware=middleware, context_schema=Caller, checkpointer=saver
    )


def start(invoke, caller):
    config = {"configurable": {"thread_id": str(caller.number)}}
    return invoke({"messages": [f"question {caller.number}"]}, config, context=caller)


def on_threads(agent, callers):
    with ThreadPoolExecutor(RUNS) as pool:
        return list(pool.map(lambda caller: start(agent.invoke, caller), callers))


def on_asyncio(agent, callers):
    async def all_at_once():
        return await asyncio.gather(*(start(agent.ainvoke, caller) for caller in callers))

    return asyncio.run(all_at_once())


@pytest.mark.parametrize("run_all", [on_threads, on_asyncio])
def test_no_context_reaches_another_run_the_model_or_storage(run_all, tmp_path):
    callers = [Caller(number, f"hush-{number}") for number in range(RUNS)]
    model = Echo()
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        results = run_all(agent_of(model, saver), callers)

    for caller, result in zip(callers, results, strict=True):
        signature, complaint, _ = said(result)
        assert signature == f"{digest(caller)} {digest(caller)}"
        assert "valid integer" in complaint
    requests = repr(model.requests).encode()
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    for text in requests, stored:
        assert all(digest(caller).encode() in text for caller in callers)  # the search can find
        assert b"hush" not in text
