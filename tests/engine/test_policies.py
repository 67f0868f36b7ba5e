import asyncio
from dataclasses import dataclass

import pytest

from stepgraph import END, START, CachePolicy, Command, RetryPolicy, Send, StateGraph, interrupt
from stepgraph.cache.memory import InMemoryCache
from stepgraph.checkpoint.memory import InMemorySaver
from stepgraph.errors import NodeTimeoutError, RuleError
from stepgraph.types import TimeoutPolicy
from tests.support.graphs import Count, Trail, line, mark, thread

QUICKLY = RetryPolicy(initial_interval=0.001, jitter=False)


def alone(node, schema=Trail, context_schema=None, **policies):
    builder = StateGraph(schema, context_schema).add_node("node", node, **policies)
    return builder.add_edge(START, "node")


def failing(times, error=ConnectionError):
    def node(state, runtime):
        attempt = runtime.execution_info.node_attempt
        if attempt <= times:
            raise error("down")
        return {"trail": [attempt]}

    return node


def test_a_node_is_retried_up_to_its_limit(via):
    assert via.invoke(alone(failing(2), retry_policy=QUICKLY).compile(), {}) == {"trail": [3]}
    with pytest.raises(ConnectionError):
        via.invoke(alone(failing(3), retry_policy=QUICKLY).compile(), {})


def test_the_first_policy_that_matches_decides(via):
    policies = [
        QUICKLY._replace(retry_on=KeyError, max_attempts=1),
        QUICKLY._replace(retry_on=Exception),
    ]
    assert via.invoke(alone(failing(1, ValueError), retry_policy=policies).compile(), {})
    with pytest.raises(KeyError):
        via.invoke(alone(failing(1, KeyError), retry_policy=policies).compile(), {})


def test_a_mistake_is_not_retried(via):
    tries = []
    graph = alone(lambda state: tries.append(1) or {"trial": []}, retry_policy=QUICKLY).compile()
    with pytest.raises(RuleError):
        via.invoke(graph, {})
    assert len(tries) == 1


def test_a_retry_after_a_router_error_writes_once(via):
    outages = [ConnectionError()]

    def route(state):
        if outages:
            raise outages.pop()
        return END

    builder = alone(mark("once"), retry_policy=QUICKLY).add_conditional_edges("node", route)
    assert via.invoke(builder.compile(), {}) == {"trail": ["once"]}


def test_a_retried_subgraph_goes_on_from_where_it_failed(via):
    ran, outages = [], [ConnectionError()]

    def flaky(state):
        if outages:
            raise outages.pop()
        return {"trail": ["flaky"]}

    inner = line(first=lambda state: ran.append(1) or {"trail": ["first"]}, flaky=flaky).compile()
    graph = alone(inner, retry_policy=QUICKLY).compile(InMemorySaver())
    assert via.invoke(graph, {}, thread()) == {"trail": ["first", "flaky"]}
    assert ran == [1]


def test_a_handler_takes_the_nodes_place_without_its_edges(via):
    def handler(state, error):
        return Command(update={"trail": [error.node, str(error.error)]}, goto="mend")

    builder = alone(failing(9)).set_node_defaults(retry_policy=QUICKLY, error_handler=handler)
    builder.add_node("next", mark("next")).add_node("mend", mark("mend")).add_edge("node", "next")
    assert via.invoke(builder.compile(), {}) == {"trail": ["node", "down", "mend"]}


def test_a_question_is_neither_retried_nor_handled(via):
    asked = []
    builder = alone(
        lambda state: asked.append(1) or interrupt("?"),
        retry_policy=QUICKLY._replace(retry_on=Exception),
        error_handler=mark("handled"),
    )
    assert via.invoke(builder.compile(InMemorySaver()), {}, thread())["trail"] == []
    assert asked == [1]


async def hang(state):
    await asyncio.sleep(60)


async def test_a_timeout_ends_an_attempt_and_is_retried():
    async def slow_at_first(state, runtime):
        if runtime.execution_info.node_attempt == 1:
            await hang(state)
        return {"trail": ["second"]}

    graph = alone(slow_at_first, timeout=0.02, retry_policy=QUICKLY).compile()
    assert await graph.ainvoke({}) == {"trail": ["second"]}


async def test_a_send_brings_its_own_timeout():
    builder = StateGraph(Trail).add_node("hang", hang, timeout=60)
    builder.add_conditional_edges(START, lambda state: Send("hang", {}, timeout=0.01))
    with pytest.raises(NodeTimeoutError) as caught:
        await builder.compile().ainvoke({})
    assert (caught.value.node, caught.value.kind, caught.value.timeout) == ("hang", "run", 0.01)


async def test_heartbeats_hold_off_the_idle_limit_but_not_the_run_limit():
    async def beat(state, runtime):
        while True:
            runtime.heartbeat()
            await asyncio.sleep(0)

    for node, kind in ((beat, "run"), (hang, "idle")):
        policy = TimeoutPolicy(idle_timeout=0.2, run_timeout=0.3)
        with pytest.raises(NodeTimeoutError, match=kind):
            await alone(node, timeout=policy).compile().ainvoke({})


def test_a_sync_node_cannot_have_a_timeout():
    with pytest.raises(ValueError, match="only supported for async nodes"):
        alone(mark("a"), timeout=1).compile()


def test_a_cached_node_runs_once_for_an_input_and_still_routes(via):
    ran = []
    builder = alone(
        lambda s: ran.append(s["n"]) or {"n": s["n"] + 1}, Count, cache_policy=CachePolicy()
    )
    builder.add_conditional_edges("node", lambda state: END if state["n"] > 2 else "node")
    graph = builder.compile(cache=InMemoryCache())
    assert via.invoke(graph, {"n": 1}) == via.invoke(graph, {"n": 0}) == {"n": 3}
    assert ran == [1, 2, 0]
    assert via.stream(graph, {"n": 2}) == [{"node": {"n": 3}, "__metadata__": {"cached": True}}]
    graph.clear_cache()
    via.invoke(graph, {"n": 2})
    assert ran == [1, 2, 0, 2]


@dataclass
class Who:
    user: str


@pytest.mark.parametrize("how", ["parameter", "getter"])
def test_one_users_cached_result_is_not_given_to_another(via, how):
    from stepgraph import get_runtime

    nodes = {
        "parameter": lambda state, runtime: {"trail": [runtime.context.user]},
        "getter": lambda state: {"trail": [get_runtime().context.user]},
    }
    graph = alone(nodes[how], Trail, Who, cache_policy=CachePolicy()).compile(cache=InMemoryCache())
    for user in ("one", "two", "one"):
        assert via.invoke(graph, {}, context=Who(user)) == {"trail": [user]}
