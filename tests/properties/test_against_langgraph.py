"""Random graphs give the same results on both drivers as they do on LangGraph."""

import asyncio
from collections import namedtuple
from copy import deepcopy
from importlib import import_module

from hypothesis import given
from hypothesis import strategies as st

from tests.properties.random_graphs import build, shapes
from tests.support.effort import seeded

INPUT = {"log0": ["in"], "bag0": ["in"], "seen": ["in"]}
CONFIG = {"recursion_limit": 10, "configurable": {"thread_id": "t"}}
STREAM = {"stream_mode": ["values", "updates", "custom", "tasks"], "subgraphs": True}
INTERRUPT = "__interrupt__"
MOST_CALLS = 7

Call = namedtuple("Call", "result asked values next")


class Caller:
    """Calls a graph through one driver, and turns a failure into its name."""

    def __init__(self, engine, shape, driver="sync", *, stored=False):
        saver = import_module(f"{engine}.checkpoint.memory").InMemorySaver() if stored else None
        self.graph = build(engine, shape, awaits=driver == "async nodes", checkpointer=saver)
        self.types = import_module(f"{engine}.types")
        self.is_async = driver != "sync"

    def invoke(self, input, **options):
        try:
            if self.is_async:
                return asyncio.run(self.graph.ainvoke(deepcopy(input), CONFIG, **options))
            return self.graph.invoke(deepcopy(input), CONFIG, **options)
        except Exception as error:
            return failure(error)

    def stream(self, **options):
        parts = []

        async def read():
            async for part in self.graph.astream(deepcopy(INPUT), CONFIG, **options):
                parts.append(part)

        try:
            if self.is_async:
                asyncio.run(read())
            else:
                parts.extend(self.graph.stream(deepcopy(INPUT), CONFIG, **options))
        except Exception as error:
            return parts, failure(error)
        return parts, None


def failure(error):
    """Of several tasks that fail in one step, either may be the one that is reported."""
    if {"InvalidUpdateError", "GraphRecursionError"}.isdisjoint(
        cls.__name__ for cls in type(error).__mro__
    ):
        raise error
    return "failed"


def ordered(data):
    return sorted((k, ordered(v)) for k, v in data.items()) if isinstance(data, dict) else data


def by_step(parts, failed):
    """The events between one root `values` and the next, which may come in any order."""
    steps = [[]]
    for ns, mode, data in parts:
        if mode == "tasks":
            data = {key: data[key] for key in ("name", "input", "result") if key in data}
        event = repr(([part.partition(":")[0] for part in ns], mode, ordered(data)))
        steps[-1].append(event)
        if mode == "values" and not ns:
            steps.append([])
    return [sorted(step) for step in steps[: -1 if failed else None]], failed


@seeded(120)
@given(shapes())
def test_results_and_streams_are_the_same(shape):
    oracle = Caller("langgraph", shape)
    parts, failed = oracle.stream(**STREAM)
    values = [data for ns, mode, data in parts if mode == "values" and not ns]
    for driver in ("sync", "async", "async nodes"):
        ours = Caller("stepgraph", shape, driver)
        assert ours.invoke(INPUT) == (failed or values[-1])
        assert ours.stream(stream_mode="values") == (values, failed)
        assert by_step(*ours.stream(**STREAM)) == by_step(parts, failed)


def conversation(caller, one_at_a_time, durability):
    """Answer, continue and start new turns. Give all that a user would see on the way."""
    seen, input = [], INPUT
    for _ in range(MOST_CALLS):
        result = caller.invoke(input, durability=durability)
        if result == "failed":
            return [*seen, result]
        asked = sorted(result.pop(INTERRUPT, ()), key=lambda question: question.value)
        state = caller.graph.get_state(CONFIG)
        assert {q.id for q in asked} <= {q.id for q in state.interrupts}
        seen.append(Call(result, [q.value for q in asked], state.values, state.next))
        if len({question.value for question in asked}) < len(asked) or not one_at_a_time:
            answers = {question.id: "!" for question in asked}
        else:
            answers = {question.id: "!" for question in asked[:1]}
        input = caller.types.Command(resume=answers) if asked else None if state.next else INPUT
    for state in caller.graph.get_state_history(CONFIG):
        seen.append((state.metadata["step"], state.metadata["source"], state.values, state.next))
    return seen


@seeded(60)
@given(shapes(pauses=True), st.booleans(), st.sampled_from(["sync", "async", "exit"]))
def test_pauses_and_history_are_the_same(shape, one_at_a_time, durability):
    expected = conversation(Caller("langgraph", shape, stored=True), one_at_a_time, durability)
    for driver in ("sync", "async nodes"):
        ours = Caller("stepgraph", shape, driver, stored=True)
        seen = conversation(ours, one_at_a_time, durability)
        if expected[-1] == "failed" and seen[len(expected) - 1] != "failed":
            # Writes that clash beside a question: stepgraph asks it, and fails on the answer.
            assert seen[len(expected) - 1].asked
            assert seen[: len(expected) - 1] == expected[:-1]
        else:
            assert seen == expected
