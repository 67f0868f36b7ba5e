"""Sign-in, context, and keeping users apart."""

import re

import pytest

from stepgraph.server.api import OPERATIONS
from tests.server.conftest import serving
from tests.server.helpers import HIDDEN, SOURCE, config, new_thread, raw, refusal, sdk, signed_in
from tests.support.server import ServerProcess, eventually

YEARLY = {"schedule": "0 0 1 1 *", "input": {}}


@pytest.fixture
def owner(secured):
    with sdk(secured, "a1") as client:
        yield client


@pytest.fixture
def stranger(secured):
    with sdk(secured, "b1") as client:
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


def test_context_is_built_from_the_user_and_closed(owner, secured):
    claim = {"customer": "b1", "suffix": "!"}
    forged = {"configurable": {"langgraph_auth_user": "b1", "langgraph_auth_user_id": "b1"}}
    seen = owner.runs.wait(None, "personal", input={}, context=claim, config=forged)["seen"]
    assert seen == {"customer": "a1/a!#1", "language": None, "user": "a1", "user_id": "a1"}
    assert (secured.folder / "closed.log").read_text().startswith("a1")
    assert not any(b"never-stored" in p.read_bytes() for p in secured.folder.glob(".stepgraph/*"))


def test_a_cron_runs_as_its_user(owner):
    thread = new_thread(owner)
    cron = owner.crons.create_for_thread(thread, "personal", schedule="* * * * * *", input={})
    seen = eventually(lambda: owner.threads.get_state(thread)["values"].get("seen"))
    owner.crons.delete(cron["cron_id"])
    assert seen["customer"] == "a1/a#1"


def test_with_auth_and_no_function_a_clients_context_is_refused(tmp_path):
    settings = config(auth={"path": f"{SOURCE}:auth"})
    with ServerProcess(tmp_path, settings) as server, sdk(server, "a1") as owner:
        claim = {"customer": "b1"}
        assert refusal(owner.runs.wait, None, "personal", input={}, context=claim)[0] == 422
        assert refusal(owner.assistants.create, "personal", context=claim)[0] == 422


def test_no_route_reaches_another_users_records(owner, stranger, secured, gate):
    thread = new_thread(owner, metadata={"mine": True})
    owner.runs.wait(thread, "steps", input={})
    ids = {
        "thread_id": thread,
        "checkpoint_id": owner.threads.get_state(thread)["checkpoint"]["checkpoint_id"],
        "run_id": owner.runs.create(thread, "steps", input=gate.input)["run_id"],
        "cron_id": owner.crons.create("steps", **YEARLY)["cron_id"],
        "assistant_id": owner.assistants.create("steps", metadata={"mine": True})["assistant_id"],
        "namespace": "any",
    }
    body = {"assistant_id": "steps", "version": 1, "if_not_exists": "create"} | YEARLY
    with raw(secured, "b1") as http:
        statuses = {
            f"{each.method} {each.path}": http.request(
                each.method, each.path.format(**ids), json=body
            ).status_code
            for each in OPERATIONS
            if re.search("{", each.path)
        }
    assert len(statuses) > 30
    assert {name: status for name, status in statuses.items() if status != 404} == {}

    assert (
        stranger.threads.search(ids=[thread])
        == stranger.assistants.search(metadata={"mine": True})
        == []
    )
    assert stranger.threads.count(metadata={"mine": True}) == stranger.crons.count() == 0
    assert stranger.crons.search() == []
    assert stranger.threads.prune([thread]) == {"pruned_count": 0}
    assert refusal(stranger.threads.create, thread_id=thread, if_exists="do_nothing")[0] == 409
    taken = {"assistant_id": ids["assistant_id"], "if_exists": "do_nothing"}
    assert refusal(stranger.assistants.create, "steps", **taken)[0] == 409
    assert refusal(stranger.runs.wait, None, ids["assistant_id"], input={})[0] == 404
    assert (
        refusal(stranger.runs.create_batch, [{"assistant_id": "steps", "thread_id": thread}])[0]
        == 404
    )
    assert refusal(stranger.runs.get, new_thread(stranger), ids["run_id"])[0] == 404
    assert refusal(stranger.runs.cancel_many, thread_id=thread, run_ids=[ids["run_id"]])[0] == 404
    stranger.runs.cancel_many(status="all")
    gate.open()
    assert len(owner.runs.join(thread, ids["run_id"])["log"]) == 6


@pytest.mark.parametrize("name", ["b1", "*", "a1.notes", "a%2A1"])
def test_each_user_has_a_store_apart(owner, secured, name):
    owner.store.put_item(["notes"], "k", {"by": "a1"})
    with sdk(secured, name) as other:
        for namespace in (["notes"], ["users", "a1", "notes"]):
            assert other.store.get_item(namespace, "k") is None
            other.store.delete_item(namespace, "k")
        assert other.store.search_items([])["items"] == []
        assert other.store.list_namespaces() == {"namespaces": []}
    assert owner.store.get_item(["notes"], "k")["namespace"] == ["notes"]
    assert owner.store.list_namespaces(max_depth=1) == {"namespaces": [["notes"]]}


@pytest.fixture(params=["sqlite", "postgres"])
def teams(request, tmp_path):
    with serving(request, tmp_path, signed_in("teams")) as server:
        yield server


def test_handlers_decide_who_shares(teams):
    with sdk(teams, "a1") as owner, sdk(teams, "a2") as teammate, sdk(teams, "b1") as stranger:
        thread = new_thread(owner)
        assert teammate.runs.wait(thread, "steps", input={})["log"]
        assert [t["thread_id"] for t in teammate.threads.search()] == [thread]
        assert stranger.threads.search() == []
        assert refusal(stranger.runs.wait, thread, "steps", input={})[0] == 404
        assert list(stranger.runs.stream(None, "steps", input={}))[-1].data["log"]
        claim = {"input": {}, "config": {"configurable": {"language": "b"}}}
        owner.crons.create_for_thread(thread, "personal", schedule="* * * * * *", **claim)
        seen = eventually(lambda: owner.threads.get_state(thread)["values"].get("seen"))
        assert seen["language"] == "a"  # as the handler set it
        assert (teammate.crons.count(), stranger.crons.count()) == (1, 0)
        owner.store.put_item(["plans"], "k", {})
        assert teammate.store.get_item(["plans"], "k")["namespace"] == ["a", "plans"]
        assert stranger.store.get_item(["plans"], "k") is None
        assert stranger.store.search_items([])["items"] == []  # the handler's filter cannot apply
    with sdk(teams, "banned") as banned:
        assert refusal(banned.threads.create) == (403, "Forbidden")
