"""Runs, through the Python SDK."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph_sdk import get_client

from tests.server.helpers import HIDDEN, new_thread, refusal
from tests.support.server import eventually

ALL = ["first", "hold", "last"]


def test_a_thread_keeps_state_between_runs(client):
    thread = new_thread(client)
    assert client.runs.wait(thread, "steps", input={"log": ["a"]}) == {"log": ["a", *ALL]}
    assert client.runs.wait(thread, "steps", input={"log": ["b"]})["log"] == ["a", *ALL, "b", *ALL]
    assert [run["status"] for run in client.runs.list(thread)] == ["success", "success"]
    assert client.threads.get(thread)["status"] == "idle"


@pytest.mark.anyio
async def test_the_async_client_streams(server):
    async with get_client(url=server.url, api_key=None) as client:
        modes = ["updates", "custom"]
        stream = client.runs.stream(None, "steps", input={}, stream_mode=modes, version="v2")
        parts = [(part["type"], part["data"]) async for part in stream]
    assert parts[1:] == [
        ("updates", {"first": {"log": ["first"]}}),
        ("custom", "holding"),
        ("updates", {"hold": {"log": ["hold"]}}),
        ("updates", {"last": {"log": ["last"]}}),
    ]


def test_a_stateless_run_leaves_no_thread_unless_asked(client):
    run = client.runs.create(None, "steps", input={})
    assert client.runs.join(run["thread_id"], run["run_id"]) == {"log": ALL}
    assert refusal(client.threads.get, run["thread_id"])[0] == 404
    assert client.threads.search(ids=[run["thread_id"]]) == []
    kept = client.runs.create(None, "steps", input={}, on_completion="keep")
    client.runs.join(kept["thread_id"], kept["run_id"])
    assert client.threads.get(kept["thread_id"])["values"] == {"log": ALL}


def test_a_batch_starts_only_if_all_are_valid(client):
    thread = new_thread(client)
    good = {"assistant_id": "steps", "thread_id": thread, "input": {}}
    assert refusal(client.runs.create_batch, [good, good | {"input": {"log": 1}}])[0] == 422
    assert client.runs.list(thread) == []
    runs = client.runs.create_batch([good, good])
    assert client.runs.join(thread, runs[1]["run_id"]) == {"log": ALL * 2}


def test_a_missing_thread_is_refused_or_created(client):
    thread = str(uuid.uuid4())
    assert refusal(client.runs.wait, thread, "steps", input={})[0] == 404
    assert client.runs.wait(thread, "steps", input={}, if_not_exists="create") == {"log": ALL}
    assert "did you mean 'steps'" in refusal(client.runs.wait, thread, "step", input={})[1]


@pytest.mark.parametrize("answer", ["yes", False, {}, None])
def test_an_interrupt_is_answered(client, http, answer):
    thread = new_thread(client)
    [asked] = client.runs.wait(thread, "asks", input={})["__interrupt__"]
    assert asked["value"] == {"question": "go?"}
    shown = client.threads.get(thread)
    assert (shown["status"], list(shown["interrupts"].values())) == ("interrupted", [[asked]])
    body = {"assistant_id": "asks", "command": {"resume": answer}}  # the SDK drops a None
    assert http.post(f"/threads/{thread}/runs/wait", json=body).json()["log"][-1] == repr(answer)
    assert client.threads.get(thread)["status"] == "idle"


def test_an_answer_to_no_question_fails_and_spoils_nothing(client):
    thread = new_thread(client)
    client.runs.wait(thread, "steps", input={})
    with pytest.raises(Exception, match="fits none of the open interrupts"):
        client.runs.wait(thread, "steps", command={"resume": 1})
    assert client.threads.get(thread)["status"] == "idle"


def test_a_client_adds_breakpoints_and_cannot_remove_one(client):
    thread = new_thread(client)
    assert client.runs.wait(thread, "guarded", input={}, interrupt_before=["first"]) == {"log": []}
    assert client.runs.wait(thread, "guarded", interrupt_before=["first"]) == {"log": ["first"]}
    assert client.threads.get(thread)["status"] == "interrupted"
    assert client.runs.wait(thread, "guarded") == {"log": ["first", "last"]}


def test_a_failure_gives_an_id_that_finds_the_detail_in_the_log(client, server):
    thread = new_thread(client)
    failure = client.runs.wait(thread, "steps", input={"fail": True}, raise_error=False)
    assert HIDDEN not in str(failure)
    error_id = failure["__error__"]["error_id"]
    assert re.search(rf"{error_id}.*ValueError: {HIDDEN}", server.log, re.DOTALL)
    assert client.threads.get(thread)["status"] == client.runs.list(thread)[0]["status"] == "error"
    assert list(client.runs.stream(thread, "steps"))[-1].event == "error"


def test_reject(client, gate):
    thread = new_thread(client)
    client.runs.create(thread, "steps", input=gate.input)
    assert refusal(client.runs.create, thread, "steps", multitask_strategy="reject")[0] == 409
    assert refusal(client.threads.update_state, thread, {"log": ["x"]})[0] == 409
    assert client.threads.get(thread)["status"] == "busy"


def test_enqueue_runs_in_order(client, gate):
    thread = new_thread(client)
    inputs = [gate.input | {"log": [name]} for name in "abc"]
    runs = [client.runs.create(thread, "steps", input=each)["run_id"] for each in inputs]
    gate.reached()
    assert [r["status"] for r in client.runs.list(thread)] == ["pending", "pending", "running"]
    gate.open()
    assert client.runs.join(thread, runs[2])["log"] == ["a", *ALL, "b", *ALL, "c", *ALL]
    assert client.runs.join(thread, runs[0])["log"] == ["a", *ALL]


def test_concurrent_clients_lose_nothing_on_one_thread(client):
    thread = new_thread(client)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: client.runs.wait(thread, "steps", input={"log": [n]}), "abcdefgh"))
    log = client.threads.get(thread)["values"]["log"]
    assert sorted(log[::4]) == list("abcdefgh")
    assert [entry for entry in log if len(entry) > 1] == ALL * 8


@pytest.mark.parametrize(("strategy", "kept"), [("interrupt", ["a", "first"]), ("rollback", [])])
def test_a_new_run_displaces_the_old(client, gate, strategy, kept):
    thread = new_thread(client)
    client.runs.wait(thread, "steps", input={})
    old = client.runs.create(thread, "steps", input=gate.input | {"log": ["a"]})["run_id"]
    client.runs.create(thread, "steps", input={"log": ["never"]})
    gate.reached()
    new = {"gate": "", "log": ["b"]}
    result = client.runs.wait(thread, "steps", input=new, multitask_strategy=strategy)
    assert result["log"] == [*ALL, *kept, "b", *ALL]
    if strategy == "rollback":
        assert refusal(client.runs.get, thread, old)[0] == 404
    else:
        assert client.runs.get(thread, old)["status"] == "interrupted"


def test_a_cancelled_run_can_be_carried_on(client, gate):
    thread = new_thread(client)
    run = client.runs.create(thread, "steps", input=gate.input)["run_id"]
    gate.reached()
    assert refusal(client.runs.delete, thread, run)[0] == 409
    client.runs.cancel(thread, run, wait=True)
    assert client.runs.get(thread, run)["status"] == "interrupted"
    assert client.threads.get_state(thread)["next"] == ["hold"]
    gate.open()
    assert client.runs.wait(thread, "steps")["log"] == ALL
    client.runs.delete(thread, run)
    assert len(client.runs.list(thread)) == 1


def test_a_run_cancelled_at_once_always_ends(client, gate):
    thread = new_thread(client)
    for _ in range(10):
        run = client.runs.create(thread, "steps", input=gate.input)["run_id"]
        client.runs.cancel(thread, run, wait=True, action="rollback")
    assert client.threads.get(thread)["status"] == "idle"
    assert client.threads.get_history(thread) == []


def test_a_delayed_run_holds_up_no_other(client):
    thread = new_thread(client)
    far = client.runs.create(thread, "steps", input={"log": ["far"]}, after_seconds=3600)
    soon = client.runs.create(thread, "steps", input={"log": ["soon"]}, after_seconds=1)
    assert client.runs.join(thread, soon["run_id"])["log"] == ["soon", *ALL]
    client.runs.cancel_many(thread_id=thread, status="pending")
    assert client.runs.get(thread, far["run_id"])["status"] == "interrupted"
    assert client.threads.get(thread)["status"] == "idle"


def test_deleting_a_thread_ends_its_runs(client, gate):
    thread = new_thread(client)
    stream = client.runs.stream(thread, "steps", input=gate.input)
    next(stream)
    gate.reached()
    client.threads.delete(thread)
    list(stream)
    client.threads.create(thread_id=thread)
    assert client.runs.wait(thread, "steps", input={}) == {"log": ALL}


@pytest.mark.parametrize(("choice", "status"), [("cancel", "interrupted"), ("continue", "success")])
def test_on_disconnect(client, http, gate, choice, status):
    thread = new_thread(client)
    body = {"assistant_id": "steps", "input": gate.input, "on_disconnect": choice}
    with http.stream("POST", f"/threads/{thread}/runs/stream", json=body):
        gate.reached()
    if choice == "continue":
        gate.open()
    eventually(lambda: client.runs.list(thread)[0]["status"] == status)


def test_a_stream_is_rejoined_after_its_last_event(client, gate):
    thread = new_thread(client)
    stream = client.runs.stream(thread, "steps", input=gate.input, stream_mode="updates")
    run, last = next(stream).data["run_id"], next(stream)
    stream.close()
    gate.open()
    rest = list(client.runs.join_stream(thread, run, last_event_id=last.id))
    assert [name for part in (last, *rest) for name in part.data] == ALL
    lost = next(client.runs.join_stream(thread, run, last_event_id="12-3"))
    assert (lost.event, lost.data) == ("gap", {"reason": "unknown_id"})


def test_a_reader_gets_more_than_the_buffer_holds(client):
    parts = client.runs.stream(None, "steps", input={"bulk": 200}, stream_mode="custom")
    assert [part.data["number"] for part in list(parts)[2:]] == list(range(200))


def test_a_thread_stream_follows_each_run(client, http):
    thread = new_thread(client)
    with http.stream("GET", f"/threads/{thread}/stream") as response:
        ids = [client.runs.create(thread, "steps", input={})["run_id"] for _ in range(2)]
        done = (line for line in response.iter_lines() if "run_done" in line)
        assert [run in next(done) for run in ids] == [True, True]
        client.threads.delete(thread)
        assert list(done) == []


def test_tokens_stream_in_both_forms(client):
    def parts(mode):
        return list(client.runs.stream(None, "chat", input={"messages": "hi"}, stream_mode=mode))

    pairs = [part.data for part in parts("messages-tuple")[1:]]
    assert [message["content"] for message, _ in pairs] == ["hello", " ", "there"]
    assert {labels["langgraph_node"] for _, labels in pairs} == {"reply"}
    growing = [p.data[0]["content"] for p in parts("messages") if p.event == "messages/partial"]
    assert growing == ["hello", "hello ", "hello there"]
    events = [part.data for part in parts("events")[1:]]
    tokens = [e["data"]["chunk"]["content"] for e in events if e["event"] == "on_chat_model_stream"]
    assert "".join(tokens) == "hello there"


def test_context_and_configurable_arrive_together_and_are_not_stored(client, server):
    thread, config = new_thread(client), {"configurable": {"language": "fr"}}
    context = {"customer": "a1", "key": "never-stored"}
    config["configurable"] |= {"langgraph_auth_user_id": "root", "api_key": "never-stored"}
    seen = client.runs.wait(thread, "personal", input={}, context=context, config=config)["seen"]
    assert seen == {"customer": "a1", "language": "fr", "user": None, "user_id": None}
    shown = [client.runs.list(thread), client.threads.get_history(thread)]
    stored = [path.read_bytes() for path in server.folder.glob(".stepgraph/*")]
    assert "never-stored" not in str([shown, stored])


@pytest.mark.parametrize(
    ("context", "field"),
    [(None, "customer"), ({"customer": 1}, "customer"), ({"customer": "a", "kee": ""}, "kee")],
)
def test_a_bad_context_is_refused(client, context, field):
    status, detail = refusal(client.runs.wait, None, "personal", input={}, context=context)
    assert status == 422
    assert f"'context.{field}'" in detail


def test_a_config_is_read_as_invoke_reads_it(client):
    config = {"language": "fr", "configurable": None, "tags": None}
    result = client.runs.wait(None, "personal", input={}, config=config, context={"customer": "a"})
    assert result["seen"]["language"] == "fr"


def test_a_factory_makes_each_runs_graph_from_its_config(client):
    thread, config = new_thread(client), {"configurable": {"nodes": ["last", "ask"]}}
    assert client.runs.wait(None, "made", input={}) == {"log": ["first"]}
    client.runs.wait(thread, "made", input={}, config=config)
    paused = client.threads.get_state(thread)
    assert (paused["next"], paused["interrupts"][0]["value"]) == (["ask"], {"question": "go?"})
    assert refusal(client.threads.update_state, thread, {})[0] == 409
    result = client.runs.wait(thread, "made", command={"resume": 1}, config=config)
    assert result == client.threads.get_history(thread)[0]["values"] == {"log": ["last", "1"]}
    with pytest.raises(Exception, match="other public keys"):
        client.runs.wait(None, "made", input={}, config={"configurable": {"wider": True}})


def test_a_factory_holds_its_resources_for_the_attempt(client):
    result = client.runs.wait(None, "lent", input={}, context={"customer": "a1"})
    assert result["seen"] == {"to": "a1", "open": True, "same_store": True}


def test_an_entrypoint_is_served(client):
    thread = new_thread(client)
    assert client.runs.wait(thread, "doubling", input=4)["__interrupt__"][0]["value"] == "add?"
    assert client.runs.wait(thread, "doubling", command={"resume": -8}) == 0
    assert client.threads.get_state(thread)["values"] == 0


def test_a_run_is_cancelled_while_a_sync_node_blocks(client, gate):
    thread = new_thread(client)
    run = client.runs.create(thread, "blocked", input=gate.input)["run_id"]
    gate.reached()
    client.runs.cancel(thread, run, wait=True)
    assert client.threads.get_state(thread)["next"] == ["stuck"]
