import asyncio
import random
import threading
import time

import pytest

from stepgraph import CachePolicy, Command, RetryPolicy, entrypoint, interrupt, task
from stepgraph.cache.memory import InMemoryCache
from stepgraph.checkpoint.memory import InMemorySaver
from tests.support.graphs import line, thread


def test_tasks_overlap(via):
    meeting = threading.Barrier(20, timeout=20)
    meet = task(meeting.wait)

    @entrypoint()
    def workflow(count):
        return sorted(future.result() for future in [meet() for _ in range(count)])

    assert via.invoke(workflow, 20) == list(range(20))


async def test_a_result_goes_to_its_own_call_whatever_the_order(saver):
    ran, order = [], random.Random(1)

    @task
    async def double(n):
        ran.append(n)
        return n * 2

    async def after_a_while(n):
        await asyncio.sleep(order.random() / 100)
        return await double(n)

    @entrypoint(checkpointer=saver)
    async def workflow(numbers):
        results = await asyncio.gather(*map(after_a_while, numbers))
        return results, interrupt("done?")

    await workflow.ainvoke([1, 2, 3, 3, 4], thread())
    saver.recent.clear()
    assert await workflow.ainvoke(Command(resume="yes"), thread()) == ([2, 4, 6, 6, 8], "yes")
    assert sorted(ran) == [1, 2, 3, 3, 4]


def test_tasks_that_ask_each_get_their_own_answer(via):
    ask = task(lambda topic: interrupt(topic), name="ask")

    @entrypoint(checkpointer=InMemorySaver())
    def workflow(topics):
        return [future.result() for future in [ask(topic) for topic in topics]]

    asked = via.invoke(workflow, ["a", "b"], thread())["__interrupt__"]
    answers = {question.id: question.value.upper() for question in asked}
    assert via.invoke(workflow, Command(resume=answers), thread()) == ["A", "B"]


def test_previous_is_what_the_last_call_saved(via):
    @entrypoint(checkpointer=InMemorySaver())
    def total(amount, *, previous=None):
        return entrypoint.final(value=previous, save=(previous or 0) + amount)

    assert [via.invoke(total, amount, thread()) for amount in (1, 2, 3)] == [None, 1, 3]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver])
def test_a_retried_entrypoint_repeats_no_finished_task(via, checkpointer):
    ran, outages = [], [ConnectionError()]
    charge = task(lambda amount: ran.append(amount) or amount, name="charge")
    quickly = RetryPolicy(initial_interval=0.001, jitter=False)

    @entrypoint(checkpointer=checkpointer and checkpointer(), retry_policy=quickly)
    def workflow(amount):
        charged = charge(amount).result()
        if outages:
            raise outages.pop()
        return charged

    assert (via.invoke(workflow, 5, thread()), ran) == (5, [5])


def test_a_task_can_be_cached_and_streams_its_result(via):
    ran = []

    @task(cache_policy=CachePolicy())
    def square(n):
        ran.append(n)
        return n * n

    @entrypoint(cache=InMemoryCache())
    def workflow(n):
        return square(n).result() + square(n).result()

    cached = {"square": 9, "__metadata__": {"cached": True}}
    assert via.stream(workflow, 3) == [{"square": 9}, cached, {"workflow": 18}]
    assert ran == [3]


def test_a_step_waits_for_a_task_that_nobody_awaited(via):
    done = []
    slow = task(lambda: time.sleep(0.02) or done.append(True), name="slow")
    graph = line(start=lambda state: slow() and None, look=lambda state: {"trail": done[:]})
    assert via.invoke(graph.compile(), {}) == {"trail": [True]}


def test_a_tasks_error_is_raised_where_its_result_is_taken(via):
    @entrypoint()
    def workflow(n):
        try:
            return task(divmod)(1, n).result()
        except ZeroDivisionError:
            return "caught"

    assert via.invoke(workflow, 0) == "caught"


def test_misuse_is_explained():
    with pytest.raises(RuntimeError, match="inside a running node"):
        task(len)("text")
    with pytest.raises(TypeError, match=r"@entrypoint\(\)"):
        entrypoint(len)


def test_an_entrypoint_that_runs_again_starts_from_the_same_input_and_previous(via):
    @entrypoint(checkpointer=InMemorySaver())
    def collect(items, *, previous=None):
        items.append("new")
        (previous or []).append("old")
        interrupt("?")
        return [*(previous or []), *items]

    for _ in range(2):
        via.invoke(collect, [], thread())
        out = via.invoke(collect, Command(resume=True), thread())
    assert out == ["new", "old", "new"]


def test_a_retry_is_given_a_tasks_result_as_it_was_returned(via):
    fetch, outages = task(list, name="fetch"), [ConnectionError()]

    @entrypoint(retry_policy=RetryPolicy(initial_interval=0.001, jitter=False))
    def workflow(item):
        (items := fetch().result()).append(item)
        if outages:
            raise outages.pop()
        return items

    assert via.invoke(workflow, "one") == ["one"]


@pytest.mark.parametrize("cancels", [1, 3])
async def test_cancelling_waits_for_tasks_to_unwind(cancels):
    started, unwound = asyncio.Event(), []

    @task
    async def crawl():
        try:
            started.set()
            await asyncio.Event().wait()
        finally:
            for _ in range(10):
                await asyncio.sleep(0)
            unwound.append(True)

    @entrypoint()
    async def workflow(_):
        crawl()
        await asyncio.Event().wait()

    run = asyncio.create_task(workflow.ainvoke(1))
    await started.wait()
    for _ in range(cancels):
        run.cancel()
        await asyncio.sleep(0)
    with pytest.raises(asyncio.CancelledError):
        await run
    assert unwound
