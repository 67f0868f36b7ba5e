import random
import sys

import pytest
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    HumanMessage,
    RemoveMessage,
    ToolMessage,
)
from langgraph.graph.message import add_messages as reference

from stepgraph.checkpoint.codec import freeze, thaw
from stepgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages

OPENAI = add_messages(format="langchain-openai")


def random_write(rng, clears):
    def one():
        roll, key = rng.random(), rng.choice("abcde")
        if roll < clears:
            return RemoveMessage(id=REMOVE_ALL_MESSAGES)
        return RemoveMessage(id=key) if roll < 0.35 else AIMessage(str(roll), id=key)

    return [one() for _ in range(rng.randrange(5))]


def random_history(rng):
    return [HumanMessage(str(n), id=rng.choice("abcd")) for n in range(rng.randrange(7))]


def test_agrees_with_langgraph():
    rng, compared = random.Random(1), 0
    for _ in range(2000):
        left, right = random_history(rng), random_write(rng, clears=0)
        before = freeze([left, right])
        try:
            expected = reference(left, right)
        except ValueError:
            continue
        assert add_messages(left, right) == expected
        assert add_messages(left, add_messages.prepare(right)) == expected
        assert freeze([left, right]) == before
        compared += 1
    assert compared > 1000


@pytest.mark.parametrize("reducer", [add_messages, OPENAI])
def test_prepared_writes_can_be_joined_even_after_storage(reducer):
    rng, compared = random.Random(2), 0
    for _ in range(1000):
        left = random_history(rng)
        a, b = (reducer.prepare(random_write(rng, clears=0.05)) for _ in range(2))
        try:
            expected = reducer(reducer(left, a), b)
        except ValueError:
            continue
        assert reducer(left, thaw(freeze(a + b))) == expected
        compared += 1
    assert compared > 400


def test_a_prepared_removal_equals_the_original():
    assert add_messages.prepare(RemoveMessage(id="a")) == [RemoveMessage(id="a")]


def test_converts_every_form_on_both_sides():
    left = ["hi", {"role": "assistant", "content": "yes"}]
    merged = add_messages(left, [("user", "more"), AIMessageChunk("chunk")])
    assert [type(m) for m in merged] == [HumanMessage, AIMessage] * 2
    assert len({m.id for m in merged} - {None}) == 4
    assert left[0] == "hi"


def test_sees_edits_made_in_place():
    messages = add_messages([], [HumanMessage("a", id="1"), HumanMessage("b", id="2")])
    messages.reverse()
    messages[1].id = "3"
    merged = add_messages(messages, [AIMessage("c", id="3"), AIMessage("d", id="1")])
    assert [m.content for m in merged] == ["b", "c", "d"]


def test_a_message_that_gains_an_id_is_a_new_item():
    left = [HumanMessage("a", id=None), HumanMessage("b")]
    merged = add_messages(left, [])
    assert merged[0].id
    assert merged[0] is not left[0]
    assert merged[1] is left[1]


@pytest.mark.parametrize("reducer", [add_messages, OPENAI])
@pytest.mark.parametrize("write", [AIMessage("x"), AIMessage("x", id="3"), RemoveMessage(id="3")])
def test_python_work_does_not_grow_with_history(reducer, write):
    def events(length):
        left, seen = [HumanMessage("a", id=str(n)) for n in range(length)], []

        def trace(frame, event, arg):
            seen.append(event)
            return trace

        reducer(left, write)
        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            reducer(left, write)
        finally:
            sys.settrace(previous)
        return len(seen)

    assert events(500) == events(5)


def test_openai_format_matches_langgraph_and_keeps_ids():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "1"}}
    left = [HumanMessage([{"type": "text", "text": "look"}, image], id="1")]
    right = [
        AIMessage([{"type": "tool_use", "name": "f", "input": {"a": 1}, "id": "c"}], id="2"),
        HumanMessage([{"type": "tool_result", "tool_use_id": "c", "content": "ok"}], id="3"),
    ]
    merged = OPENAI(left, right)
    expected = reference(left, right, format="langchain-openai")
    assert [m.model_dump(exclude={"id"}) for m in merged] == [
        m.model_dump(exclude={"id"}) for m in expected
    ]
    assert [m.id for m in merged] == ["1", "2", "3"]
    assert type(merged[2]) is ToolMessage
    assert OPENAI(left, OPENAI.prepare(right)) == merged
    assert OPENAI(merged, [])[0] is merged[0]


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="ID that doesn't exist"):
        add_messages([], RemoveMessage(id="x"))
    with pytest.raises(ValueError, match="Unrecognized format="):
        add_messages([], [], format="other")
    with pytest.raises(ValueError, match="Only received: 'left'"):
        add_messages([])
