"""Sign-in, context, and keeping users apart."""

import re

import pytest

from stepgraph.server.api import OPERATIONS
from tests.server.conftest import serving
from tests.server.helpers import HIDDEN, SOURCE, config, new_thread, raw, refusal, sdk, signed_in
from tests.support.server import ServerProcess, eventually

YEARLY = {"schedule": "0 0 1 1 *", "input": {}}


@pytest.fixture
def ann(secured):
    with sdk(secured, "ann") as client:
        yield client


@pytest.fixture
def bob(secured):
    with sdk(secured, "bob") as client:
        yield client


def test_all_but_health_needs_a_user(secured):
    with raw(secured) as http:
        statuses = {
            (each.method, each.path): http.request(
                each.method, each.path, headers={"x-auth-scheme": "langsmith"}
            ).status_code
            for each in OPERATIONS
        }
    assert [path for (_, path), status in statuses.items() if status != 401] == [
        "/ok", "/info", "/metrics",
    ]  # fmt: skip
    with raw(secured, "crash") as http:
        crashed = http.post("/threads")
    assert crashed.status_code == 401
    assert HIDDEN not in crashed.text


def test_context_is_built_from_the_user_and_closed(ann, secured):
    claim = {"customer": "bob", "suffix": "!"}
    forged = {"configurable": {"langgraph_auth_user": "bob", "langgraph_auth_user_id": "bob"}}
    seen = ann.runs.wait(None, "personal", input={}, context=claim, config=forged)["seen"]
    assert seen == {"customer": "ann/a!#1", "language": None, "user": "ann", "user_id": "ann"}
    assert (secured.folder / "closed.log").read_text().startswith("ann")
    assert not any(b"never-stored" in p.read_bytes() for p in secured.folder.glob(".stepgraph/*"))


def test_a_cron_runs_as_its_user(ann):
    thread = new_thread(ann)
    cron = ann.crons.create_for_thread(thread, "personal", schedule="* * * * * *", input={})
    seen = eventually(lambda: ann.threads.get_state(thread)["values"].get("seen"))
    ann.crons.delete(cron["cron_id"])
    assert seen["customer"] == "ann/a#1"


def test_with_auth_and_no_function_a_clients_context_is_refused(tmp_path):
    settings = config(auth={"path": f"{SOURCE}:auth"})
    with ServerProcess(tmp_path, settings) as server, sdk(server, "ann") as ann:
        claim = {"customer": "bob"}
        assert refusal(ann.runs.wait, None, "personal", input={}, context=claim)[0] == 422
        assert refusal(ann.assistants.create, "personal", context=claim)[0] == 422


def test_no_route_reaches_another_users_records(ann, bob, secured, gate):
    thread = new_thread(ann, metadata={"mine": True})
    ann.runs.wait(thread, "steps", input={})
    ids = {
        "thread_id": thread,
        "checkpoint_id": ann.threads.get_state(thread)["checkpoint"]["checkpoint_id"],
        "run_id": ann.runs.create(thread, "steps", input=gate.input)["run_id"],
        "cron_id": ann.crons.create("steps", **YEARLY)["cron_id"],
        "assistant_id": ann.assistants.create("steps", metadata={"mine": True})["assistant_id"],
        "namespace": "any",
    }
    body = {"assistant_id": "steps", "version": 1, "if_not_exists": "create"} | YEARLY
    with raw(secured, "bob") as http:
        statuses = {
            f"{each.method} {each.path}": http.request(
                each.method, each.path.format(**ids), json=body
            ).status_code
            for each in OPERATIONS
            if re.search("{", each.path)
        }
    assert len(statuses) > 30
    assert {name: status for name, status in statuses.items() if status != 404} == {}

    assert bob.threads.search(ids=[thread]) == bob.assistants.search(metadata={"mine": True}) == []
    assert bob.threads.count(metadata={"mine": True}) == bob.crons.count() == 0
    assert bob.crons.search() == []
    assert bob.threads.prune([thread]) == {"pruned_count": 0}
    assert refusal(bob.threads.create, thread_id=thread, if_exists="do_nothing")[0] == 409
    taken = {"assistant_id": ids["assistant_id"], "if_exists": "do_nothing"}
    assert refusal(bob.assistants.create, "steps", **taken)[0] == 409
    assert refusal(bob.runs.wait, None, ids["assistant_id"], input={})[0] == 404
    assert (
        refusal(bob.runs.create_batch, [{"assistant_id": "steps", "thread_id": thread}])[0] == 404
    )
    assert refusal(bob.runs.get, new_thread(bob), ids["run_id"])[0] == 404
    assert refusal(bob.runs.cancel_many, thread_id=thread, run_ids=[ids["run_id"]])[0] == 404
    bob.runs.cancel_many(status="all")
    gate.open()
    assert len(ann.runs.join(thread, ids["run_id"])["log"]) == 6


@pytest.mark.parametrize("name", ["bob", "*", "ann.notes", "a%2Ann"])
def test_each_user_has_a_store_apart(ann, secured, name):
    ann.store.put_item(["notes"], "k", {"by": "ann"})
    with sdk(secured, name) as other:
        for namespace in (["notes"], ["users", "ann", "notes"]):
            assert other.store.get_item(namespace, "k") is None
            other.store.delete_item(namespace, "k")
        assert other.store.search_items([])["items"] == []
        assert other.store.list_namespaces() == {"namespaces": []}
    assert ann.store.get_item(["notes"], "k")["namespace"] == ["notes"]
    assert ann.store.list_namespaces(max_depth=1) == {"namespaces": [["notes"]]}


@pytest.fixture(params=["sqlite", "postgres"])
def teams(request, tmp_path):
    with serving(request, tmp_path, signed_in("teams")) as server:
        yield server


def test_handlers_decide_who_shares(teams):
    with sdk(teams, "ann") as ann, sdk(teams, "abe") as abe, sdk(teams, "bob") as bob:
        thread = new_thread(ann)
        assert abe.runs.wait(thread, "steps", input={})["log"]
        assert [t["thread_id"] for t in abe.threads.search()] == [thread]
        assert bob.threads.search() == []
        assert refusal(bob.runs.wait, thread, "steps", input={})[0] == 404
        assert list(bob.runs.stream(None, "steps", input={}))[-1].data["log"]
        claim = {"input": {}, "config": {"configurable": {"language": "b"}}}
        ann.crons.create_for_thread(thread, "personal", schedule="* * * * * *", **claim)
        seen = eventually(lambda: ann.threads.get_state(thread)["values"].get("seen"))
        assert seen["language"] == "a"  # as the handler set it
        assert (abe.crons.count(), bob.crons.count()) == (1, 0)
        ann.store.put_item(["plans"], "k", {})
        assert abe.store.get_item(["plans"], "k")["namespace"] == ["a", "plans"]
        assert bob.store.get_item(["plans"], "k") is None
        assert bob.store.search_items([])["items"] == []  # the handler's filter cannot apply
    with sdk(teams, "banned") as banned:
        assert refusal(banned.threads.create) == (403, "Forbidden")
