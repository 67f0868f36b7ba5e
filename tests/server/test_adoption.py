"""Threads that were in the database before the server, as after an import."""

import uuid

from stepgraph.checkpoint.location import open_saver
from stepgraph.graph import StateGraph
from tests.server.helpers import HIDDEN, SOURCE, refusal, sdk, signed_in
from tests.server.project import graphs
from tests.support.server import ServerProcess


def stored(location, graph, thread=None, **labels):
    thread = thread or str(uuid.uuid4())
    with open_saver(location) as saver:
        config = {"configurable": {"thread_id": thread}, "metadata": labels}
        graph.copy({"checkpointer": saver}).invoke({}, config)
    return thread


def serving(tmp_path, location, *names):
    settings = signed_in() | {"graphs": {name: f"{SOURCE}:{name}" for name in names}}
    return ServerProcess(tmp_path / "server", settings, location)


def test_a_paused_thread_is_listed_and_resumed_by_its_owner_alone(tmp_path, location):
    thread = stored(location, graphs.asks, owner="a1", team="a")
    ownerless = stored(location, graphs.asks)
    with (
        serving(tmp_path, location, "steps", "asks") as server,
        sdk(server, "a1") as owner,
        sdk(server, "b1") as stranger,
    ):
        [listed] = owner.threads.search(metadata={"team": "a", "graph_id": "asks"})
        assert (listed["thread_id"], listed["status"]) == (thread, "interrupted")
        assert listed["values"] == {"log": ["first"]}
        assert stranger.threads.search() == []
        assert refusal(owner.threads.get, ownerless)[0] == 404
        assert owner.runs.wait(thread, "asks", command={"resume": 1}) == {"log": ["first", "1"]}


def test_a_label_chooses_among_the_graphs_that_fit(tmp_path, location):
    labelled = stored(location, graphs.guarded, owner="a1", graph_id="guarded")
    stored(location, graphs.guarded, owner="a1")
    with serving(tmp_path, location, "steps", "guarded") as server, sdk(server, "a1") as owner:
        found = [(t["thread_id"], t["metadata"]["graph_id"]) for t in owner.threads.search()]
        assert found == [(labelled, "guarded")]


def test_a_thread_that_is_not_served_cannot_be_claimed(tmp_path, location):
    def elsewhere(state):
        return {"log": [HIDDEN]}

    foreign = stored(location, graphs.chain(StateGraph(graphs.Log), elsewhere))
    stored(location, graphs.guarded, "no-uuid")
    with serving(tmp_path, location, "steps") as server, sdk(server, "b1") as stranger:
        assert "Not serving 2 threads" in server.log
        claim = {"thread_id": foreign, "if_exists": "do_nothing"}
        assert refusal(stranger.threads.create, **claim)[0] == 409
        run = {"input": {}, "if_not_exists": "create"}
        assert refusal(stranger.runs.wait, foreign, "steps", **run)[0] == 404
