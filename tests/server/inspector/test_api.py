"""What the page is told of a thread."""

import copy
import random
from datetime import datetime
from pathlib import Path

import pytest

from stepgraph.checkpoint.codec import freeze
from stepgraph.server.inspector.changes import MOST_CHANGES, changes_by_key
from tests.server.inspector.helpers import Inspected

GRAPHS = Path(__file__).with_name("graphs.py")


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def server(request, tmp_path_factory):
    url = None
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_server").create_database()
    config = {"graphs": {name: f"{GRAPHS}:{name}" for name in ("counter", "markup")}}
    with Inspected(tmp_path_factory.mktemp("api"), config, url) as started:
        yield started


@pytest.fixture
def get(server):
    with server.operator() as operator:
        yield lambda path, **query: operator.get(path, params=query).raise_for_status().json()


def test_an_outline_is_the_history_and_can_start_anywhere(server, get):
    thread = server.thread_after("counter", {"until": 3})
    with server.client() as client:
        second = client.threads.get_history(thread)[2]["checkpoint"]
        client.runs.wait(thread, "counter", checkpoint=second)
        history = client.threads.get_history(thread, limit=100)[::-1]
    steps = get(f"/threads/{thread}/outline")["steps"]
    assert [(s["id"], s["parent"], s["next"]) for s in steps] == [
        (s["checkpoint_id"], s["parent_checkpoint_id"], s["next"]) for s in history
    ]
    for at, step in enumerate(steps):
        assert get(f"/threads/{thread}/outline", start=step["id"])["steps"] == steps[at:]


def test_a_pause_is_not_part_of_a_steps_duration(server, get):
    thread = server.thread_after("counter", {"until": 1}, interrupt_before=["count"])
    with server.client() as client:
        client.runs.wait(thread, "counter")
        began = client.runs.list(thread)[0]["created_at"]
        ended = client.threads.get_state(thread)["created_at"]
    took = datetime.fromisoformat(ended) - datetime.fromisoformat(began)
    seconds = get(f"/threads/{thread}/outline")["steps"][-1]["seconds"]
    assert seconds == pytest.approx(took.total_seconds(), abs=1e-5)


def test_threads_are_found_by_status_and_by_the_start_of_an_id(server, get):
    thread = server.thread_after("markup", {"text": "a question"})
    assert [t["id"] for t in get("/recent", graph="markup", match=thread[:9])] == [thread]
    assert thread in [t["id"] for t in get("/recent", graph="markup", status="interrupted")]
    assert get("/recent", graph="markup", status="idle") == []
    assert get("/recent", graph="markup", match="%") == []


def test_what_is_not_there_is_a_404(server):
    thread = server.thread_after("counter", {"until": 1})
    paths = [f"/steps/{thread}", "/steps/x", "/steps/x/value?key=a", "/outline?start=x"]
    with server.operator() as operator:
        for path in [*paths, f"/turns/{thread}", f"/steps/{'f' * 32}"]:
            assert operator.get(f"/threads/{thread}{path}").status_code == 404, path


def any_value(rng, depth=3):
    kind = rng.randrange(4 if depth else 2)
    if kind < 2:
        return rng.choice([0, 1, 2, "", "a", "ab", None])
    items = [any_value(rng, depth - 1) for _ in range(rng.randrange(6))]
    return items if kind == 2 else dict(zip("uvwxyz", items, strict=False))


def altered(rng, value):
    if isinstance(value, list):
        kept = [altered(rng, item) for item in value if rng.random() > 0.2]
        at = rng.randint(0, len(kept))
        return [*kept[:at], *[any_value(rng, 1)] * rng.randrange(3), *kept[at:]]
    if isinstance(value, dict):
        return {k: altered(rng, v) for k, v in value.items() if rng.random() > 0.2}
    return any_value(rng, 1) if rng.random() < 0.2 else value


def replayed(old, changes):
    """A removed item has its old index, and any other its new one."""
    holder, shifts = [copy.deepcopy(old)], {}
    for change in changes:
        *outer, last = [0, *change["path"]]
        parent, place = holder, tuple(outer)
        for part in outer:
            parent = parent[part]
        if isinstance(parent, dict) or change.keys() >= {"before", "after"}:
            parent[last] = change.get("after")
            if "after" not in change:
                del parent[last]
        elif "after" in change:
            parent.insert(last, change["after"])
            shifts[place] = shifts.get(place, 0) + 1
        else:
            assert parent.pop(last + shifts.get(place, 0)) == change["before"]
            shifts[place] = shifts.get(place, 0) - 1
    return holder[0]


def test_the_changes_lead_from_one_state_to_the_next():
    rng = random.Random(6)
    for _ in range(1000):
        old = any_value(rng)
        new = altered(rng, old)
        found = changes_by_key({"key": freeze(old)}, {"key": freeze(new)})
        assert replayed(old, found[0]["changes"] if found else []) == new


def test_a_flood_of_changes_is_counted():
    [found] = changes_by_key({"key": freeze([])}, {"key": freeze(list(range(1000)))})
    assert (len(found["changes"]), found["more"]) == (MOST_CHANGES, 1000 - MOST_CHANGES)
