"""Threads, state, assistants, the store and crons, through the Python SDK."""

import uuid
from datetime import UTC, datetime

import pytest

from tests.server.helpers import new_thread, refusal
from tests.support.server import eventually


@pytest.fixture
def label():
    return {"label": uuid.uuid4().hex}


def test_threads_are_found_by_metadata_status_and_values(client, label):
    one = new_thread(client, metadata=label | {"tags": ["a", "b"], "n": 1})
    two = new_thread(client, metadata=label | {"n": True})
    client.runs.wait(two, "asks", input={})

    def found(metadata=None, **terms):
        threads = client.threads.search(metadata=label | (metadata or {}), **terms)
        return [thread["thread_id"] for thread in threads]

    assert found() == [two, one]
    assert found(sort_order="asc", sort_by="created_at", offset=1) == [two]
    assert found({"tags": ["b"]}) == found({"n": 1}) == found(status="idle") == [one]
    assert found(values={"log": ["first"]}) == found(ids=[two]) == [two]
    assert client.threads.count(metadata=label) == 2
    assert client.threads.count(metadata=label, values={"log": ["first"]}) == 1
    [shown] = client.threads.search(ids=[two], select=["status"], extract={"x": "values.log[-1]"})
    assert shown == {"status": "interrupted", "extracted": {"x": "first"}}


def test_a_thread_is_created_once_updated_and_deleted(client):
    thread = new_thread(client, metadata={"a": 1})
    assert refusal(client.threads.create, thread_id=thread)[0] == 409
    assert client.threads.create(thread_id=thread, if_exists="do_nothing")["metadata"] == {"a": 1}
    assert client.threads.update(thread, metadata={"b": 2})["metadata"] == {"a": 1, "b": 2}
    assert client.threads.get_state(thread)["values"] == {}
    assert client.threads.prune([thread]) == {"pruned_count": 1}
    assert refusal(client.threads.get, thread)[0] == 404


def test_a_thread_expires(client, http):
    thread = new_thread(client, ttl=0.005)
    eventually(lambda: http.get(f"/threads/{thread}").status_code == 404)


def test_history_is_paged_and_forked(client):
    thread = new_thread(client)
    client.runs.wait(thread, "steps", input={}, metadata={"mine": 1})
    history = client.threads.get_history(thread)
    assert [s["next"] for s in history] == [[], ["last"], ["hold"], ["first"], ["__start__"]]
    assert client.threads.get_history(thread, before=history[1]["checkpoint"]) == history[2:]
    assert client.threads.get_history(thread, metadata={"mine": 2}) == []
    at = history[1]["checkpoint"]
    assert client.threads.get_state(thread, at)["values"] == {"log": ["first", "hold"]}
    assert client.threads.get_state(thread, None, at["checkpoint_id"])["checkpoint"] == at
    fork = client.threads.update_state(thread, {"log": ["edit"]}, checkpoint=at)["checkpoint"]
    assert client.threads.get(thread)["status"] == "interrupted"
    result = client.runs.wait(thread, "steps", checkpoint=fork)
    assert result["log"] == ["first", "hold", "edit", "last"]


@pytest.mark.parametrize("missing", [str(uuid.uuid4()), "nonsense"])
def test_an_unknown_checkpoint_is_not_found(client, missing):
    thread = new_thread(client)
    client.runs.wait(thread, "steps", input={})
    assert refusal(client.threads.get_state, thread, None, missing)[0] == 404
    assert refusal(client.runs.wait, thread, "steps", checkpoint_id=missing)[0] == 404
    assert refusal(client.threads.update_state, thread, {}, checkpoint_id=missing)[0] == 404


def test_a_copy_goes_its_own_way(client):
    thread = new_thread(client)
    client.runs.wait(thread, "asks", input={})
    copy = client.threads.copy(thread)["thread_id"]
    assert client.runs.wait(copy, "asks", command={"resume": 1})["log"] == ["first", "1"]
    assert client.threads.get_state(thread)["next"] == ["ask"]
    client.threads.prune([copy], strategy="keep_latest")
    assert [s["values"]["log"] for s in client.threads.get_history(copy)] == [["first", "1"]]


def test_a_thread_starts_from_given_steps(client):
    steps = [{"updates": [{"values": {"log": ["given"]}, "as_node": "hold"}]}]
    thread = new_thread(client, graph_id="steps", supersteps=steps)
    assert client.runs.wait(thread, "steps") == {"log": ["given", "last"]}


def test_a_graph_without_schemas_takes_a_goto(client):
    command = {"goto": "last", "update": [["log", ["set"]]]}
    thread = new_thread(client)
    client.runs.wait(thread, "steps", input={})
    assert client.runs.wait(thread, "steps", command=command)["log"][3:] == ["set", "last"]
    assert "'last'" in refusal(client.runs.wait, thread, "steps", command={"goto": "lsat"})[1]


def test_an_assistant_keeps_versions_of_its_settings(client, label):
    config = {"configurable": {"language": "fr"}}
    made = client.assistants.create(
        "personal", config, context={"customer": "a1"}, metadata=label, name="Front Desk"
    )
    assert (made["config"], made["context"]) == (config, {})
    assistant = made["assistant_id"]

    def seen(**options):
        found = client.runs.wait(None, assistant, input={}, **options)["seen"]
        return found["customer"], found["language"]

    assert seen() == ("a1", "fr")
    assert seen(context={"customer": "bo"}) == ("bo", "fr")
    assert client.assistants.update(assistant, config={"configurable": {}})["version"] == 2
    assert seen() == ("a1", None)
    assert [v["version"] for v in client.assistants.get_versions(assistant)] == [2, 1]
    client.assistants.set_latest(assistant, 1)
    assert seen() == ("a1", "fr")
    assert client.assistants.count(metadata=label, name="t desk") == 1
    client.assistants.delete(assistant)
    assert client.assistants.search(metadata=label) == []


def test_each_graph_has_a_default_assistant(client):
    [default] = client.assistants.search(graph_id="steps", metadata={"created_by": "system"})
    assert client.assistants.get("steps") == default
    assert refusal(client.assistants.delete, default["assistant_id"])[0] == 409
    assert client.assistants.search(limit=2, response_format="object")["next"] == "2"
    nodes = client.assistants.get_graph(default["assistant_id"])["nodes"]
    assert {"first", "hold", "last"} < {node["id"] for node in nodes}
    assert "log" in client.assistants.get_schemas("steps")["state_schema"]["properties"]


def test_the_store(client, label):
    top, store = label["label"], client.store
    store.put_item([top, "a"], "k", {"n": 1})
    store.put_item([top, "b"], "k", {"n": 2})
    assert store.get_item([top, "a"], "k")["value"] == {"n": 1}
    [item] = store.search_items([top], filter={"n": {"$gt": 1}})["items"]
    assert item["namespace"] == [top, "b"]
    store.delete_item([top, "a"], "k")
    assert store.get_item([top, "a"], "k") is None
    assert store.list_namespaces([top]) == {"namespaces": [[top, "b"]]}
    assert refusal(store.put_item, [""], "k", {})[0] == 422


def test_a_cron_fires_until_it_is_disabled(client):
    thread = new_thread(client)
    cron = client.crons.create_for_thread(
        thread, "steps", schedule="* * * * * *", input={"log": ["tick"]}
    )
    eventually(lambda: client.runs.list(thread, status="success"))
    assert client.crons.update(cron["cron_id"], enabled=False)["next_run_date"] is None
    assert client.threads.get_state(thread)["values"]["log"][0] == "tick"
    assert client.crons.count(thread_id=thread) == 1
    client.crons.delete(cron["cron_id"])
    assert client.crons.search(thread_id=thread) == []


def test_a_cron_keeps_its_time_zone_and_end(client):
    cron = client.crons.create("steps", schedule="0 9 1 1 *", timezone="Asia/Tokyo", input={})
    assert "-01-01T00:00:00" in cron["next_run_date"]
    ended = client.crons.update(cron["cron_id"], end_time=datetime.now(UTC))
    assert (ended["next_run_date"], ended["payload"]["input"]) == (None, {})


@pytest.mark.parametrize(
    "bad", [{"schedule": "daily"}, {"timezone": "Mars"}, {"context": {"a": 1}}, {"input": []}]
)
def test_a_bad_cron_is_refused_by_field(client, bad):
    status, detail = refusal(
        client.crons.create, "steps", **{"schedule": "0 9 1 1 *", "input": {}} | bad
    )
    assert (status, detail.split()[0]) == (422, f"'{next(iter(bad))}'")


def test_health_and_metrics(client, http):
    client.runs.wait(None, "steps", input={})
    assert http.get("/ok").json() == {"ok": True}
    assert 'stepgraph_runs_total{graph="steps",status="success"}' in http.get("/metrics").text
