"""Larkspur's sign-in, through the stock SDK."""

import sqlite3
from contextlib import closing

import httpx
import pytest

REFUND = {"question": "Refund invoice 1001"}


def refused(status, call, *arguments, **options):
    with pytest.raises(httpx.HTTPStatusError) as caught:
        list(call(*arguments, **options) or ())
    assert caught.value.response.status_code == status


def refunded(desk):
    with closing(sqlite3.connect(desk.folder / ".larkspur/served/desk.db")) as db:
        return db.execute("SELECT id FROM invoices WHERE status = 'refunded'").fetchall()


def test_a_customer_cannot_approve_a_refund(desk):
    thread = desk.thread_after("larkspur", REFUND, "c-100")
    with desk.client("c-100") as client:
        [question] = client.threads.get_state(thread)["interrupts"]
        commands = [{"resume": True}, {"resume": {question["id"]: True}}, {"update": REFUND}]
        for command in commands:
            for start in (client.runs.wait, client.runs.create, client.runs.stream):
                refused(403, start, thread, "larkspur", command=command)
        batch = [{"thread_id": thread, "assistant_id": "larkspur", "command": {"resume": True}}]
        refused(403, client.runs.create_batch, batch)
        refused(403, client.threads.update_state, thread, {"question": "Refund invoice 1002"})
        refused(403, client.crons.create_for_thread, thread, "larkspur", schedule="* * * * *")

        assert "__interrupt__" in client.runs.wait(thread, "larkspur")
        assert "__interrupt__" in client.runs.wait(None, "larkspur", input=REFUND)

        resumed = {"values": None, "command": {"resume": True}, "as_node": None}
        steps = [{"updates": [each]} for each in ({"values": REFUND, "as_node": None}, resumed)]
        made = client.threads.create(graph_id="larkspur", supersteps=steps)["thread_id"]
        assert "__interrupt__" in client.runs.wait(made, "larkspur")
    assert refunded(desk) == []


def test_an_approval_does_not_pass_to_a_later_question(desk):
    thread = desk.thread_after("larkspur", REFUND, "c-100")
    with desk.client("c-100") as client, desk.operator() as operator:
        [question] = operator.get(f"/threads/{thread}/outline").json()["questions"]
        client.runs.wait(thread, "larkspur", input=REFUND)
        body = {"assistant_id": "larkspur", "command": {"resume": {question["id"]: True}}}
        run = operator.post(
            f"/threads/{thread}/runs", json=body, headers={"X-Inspector-User": "{}"}
        )
        assert "__error__" in client.runs.join(thread, run.json()["run_id"])
    assert refunded(desk) == []


def test_a_customer_reaches_only_their_own(desk):
    thread = desk.thread_after("larkspur", REFUND, "c-100")
    with desk.client() as stranger:
        refused(401, stranger.threads.create)
    with desk.client("c-200") as client:
        assert client.threads.search() == []
        refused(404, client.threads.get_state, thread)
        refused(404, client.runs.wait, thread, "larkspur", input=REFUND)
        assert client.threads.create(metadata={"customer": "c-100"})["metadata"] == {
            "customer": "c-200"
        }
        asked, claim = {"question": "What do I owe?"}, {"customer_id": "c-100"}
        result = client.runs.wait(None, "larkspur", input=asked, context=claim)
        assert list(result) == ["answer"]
        assert "Starter" in result["answer"]["text"]
