"""A healthy cluster: any server will do, and Temporal learns nothing but ids."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.helpers import HIDDEN, new_thread, refusal, sdk
from tests.support.server import eventually

ALL = ["first", "hold", "last"]


def test_one_server_streams_and_joins_what_another_accepted(client, other, gate):
    thread = new_thread(client)
    run = client.runs.create(thread, "steps", input=gate.input, stream_mode="updates")["run_id"]
    stream = other.runs.join_stream(thread, run)
    early = [next(stream), next(stream)]
    assert early[1].data == {"first": {"log": ["first"]}}
    assert other.runs.get(thread, run)["status"] == "running"
    gate.open()
    late = list(stream)
    assert [name for part in late for name in part.data] == ["hold", "last"]
    assert list(client.runs.join_stream(thread, run, last_event_id=early[1].id)) == late
    assert other.runs.join(thread, run)["log"] == ALL


@pytest.mark.parametrize(("action", "kept"), [("interrupt", ["first"]), ("rollback", [])])
def test_one_server_cancels_what_another_accepted(client, other, gate, action, kept):
    thread = new_thread(client)
    run = client.runs.create(thread, "steps", input=gate.input)["run_id"]
    gate.reached()
    other.runs.cancel(thread, run, wait=True, action=action)
    assert client.runs.wait(thread, "steps", input={"gate": ""})["log"] == kept + ALL
    assert gate.calls() == ["first", "hold"]


def test_a_threads_runs_go_in_order_and_one_at_a_time(client, other, gate):
    thread, numbers = new_thread(client), range(12)  # enough for the workflow to continue as new
    for number in numbers:
        given = gate.input | {"log": [str(number)]}
        run = (client, other)[number % 2].runs.create(thread, "steps", input=given)
    gate.reached()
    assert refusal(other.runs.create, thread, "steps", multitask_strategy="reject")[0] == 409
    assert [each["status"] for each in other.runs.list(thread, limit=20)].count("running") == 1
    gate.open()
    log = client.runs.join(thread, run["run_id"])["log"]
    assert log == [entry for number in numbers for entry in (str(number), *ALL)]
    assert gate.calls() == ALL * len(numbers)


def test_runs_that_race_to_a_thread_never_overlap(client, other, gate):
    def send(number):
        return (client, other)[number % 2].runs.wait(thread, "steps", input=gate.input)

    thread = new_thread(client)
    gate.open()
    with ThreadPoolExecutor(8) as pool:
        lengths = sorted(len(output["log"]) for output in pool.map(send, range(8)))
    assert lengths == list(range(3, 25, 3))
    assert gate.calls() == ALL * 8


def test_a_cron_fires_once_however_many_servers_keep_time(client):
    def seconds():
        return [run["created_at"][:19] for run in client.runs.list(thread, limit=100)]

    thread = new_thread(client)
    cron = client.crons.create_for_thread(thread, "steps", schedule="* * * * * *", input={})
    eventually(lambda: len(seconds()) >= 3)
    client.crons.delete(cron["cron_id"])
    assert len(set(seconds())) == len(seconds())


def test_an_assistants_context_serves_on_any_server(server, client, other):
    def customer(through):
        return through.runs.wait(None, assistant, input={})["seen"]["customer"]

    long = "customer-7 é" * 5000  # many notifications' worth
    assistant = client.assistants.create("personal", context={"customer": long})["assistant_id"]
    assert customer(other) == long
    other.assistants.update(assistant, context={"customer": "customer-8"})
    assert customer(client) == "customer-8"
    other.assistants.set_latest(assistant, 1)
    assert customer(client) == long
    assert "customer-" not in str(server.cluster.query("TABLE stepgraph_assistant_versions"))


def test_a_graphs_error_ends_its_run_and_is_not_retried(server, temporal, client, gate):
    thread = new_thread(client)
    gate.open()
    run = client.runs.create(thread, "steps", input=gate.input | {"fail": True})["run_id"]
    failure = client.runs.join(thread, run)["__error__"]
    [history] = temporal.ended_histories(server.workers[0].task_queue, thread)
    turns = [event.activity_task_started_event_attributes.attempt for event in history.events]
    assert [attempt for attempt in turns if attempt] == [1]
    assert gate.calls() == ["first", "hold"]
    assert client.runs.get(thread, run)["status"] == "error"
    assert any(failure["error_id"] in worker.log for worker in server.workers)


def test_temporal_holds_only_ids(secured, temporal):
    with sdk(secured, "customer-7") as client:
        thread = new_thread(client)
        sent = {"context": {"suffix": HIDDEN}, "config": {"configurable": {"language": HIDDEN}}}
        sent["metadata"] = {"label": HIDDEN}
        output = client.runs.wait(thread, "personal", input={"log": [HIDDEN]}, **sent)
        assert output["seen"]["customer"] == f"customer-7/c{HIDDEN}#1"
        with pytest.raises(Exception, match="RunFailed"):
            client.runs.wait(thread, "personal", input={"fail": True}, **sent)
    histories = temporal.ended_histories(secured.workers[0].task_queue, thread)
    events = [event for history in histories for event in history.events]
    recorded = b"".join(event.SerializeToString() for event in events)
    for private in (HIDDEN, "customer-7", "never-stored"):
        assert private.encode() not in recorded
    values = {json.loads(data or "null") for event in events for data in payloads_in(event)}
    assert {value for value in values if not isinstance(value, int | float | None)} == {thread}


def payloads_in(message):
    if message.DESCRIPTOR.name == "Payload":
        yield message.data
        return
    for field, value in message.ListFields():
        if field.message_type:
            held = value.values() if field.message_type.GetOptions().map_entry else value
            for each in held if field.is_repeated else [value]:
                yield from payloads_in(each)
