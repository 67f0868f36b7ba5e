"""What a client cannot read or write."""

import re
from typing import get_args

import pytest

from stepgraph.server.bodies import StreamMode
from tests.server.helpers import HIDDEN, new_thread, raw, refusal, sdk

MODES = list(get_args(StreamMode))
PRIVATE_NAMES = ("secret_notes", "scratch")
CUSTOMER = {"context": {"customer": "a1"}}


def everything_about(http, thread, graph):
    """The text of every endpoint that can show a thread, its runs or its graph."""
    at = f"/threads/{thread}"
    history = http.post(f"{at}/history", json={"limit": 100})
    runs = http.get(f"{at}/runs")
    responses = [
        history,
        runs,
        http.get(at),
        http.patch(at, json={"metadata": {"graph_id": "steps"}}),
        http.post(f"{at}/copy"),
        http.get(f"{at}/state", params={"subgraphs": True}),
        http.get(f"{at}/state", params={"select": "values.secret_notes"}),
        http.get(f"{at}/history"),
        http.post("/threads/search", json={"ids": [thread], "extract": {"x": "values.scratch"}}),
        http.post("/assistants/search", json={"limit": 100}),
        http.get("/openapi.json"),
        http.get("/metrics"),
    ]
    for part in ("", "/schemas", "/graph?xray=true", "/subgraphs?recurse=true"):
        responses.append(http.get(f"/assistants/{graph}{part}"))
    for run in runs.json():
        responses += [http.get(f"{at}/runs/{run['run_id']}{p}") for p in ("", "/join", "/stream")]
    for state in history.json():
        responses.append(http.get(f"{at}/state/{state['checkpoint_id']}?subgraphs=true"))
        for inner in filter(None, (task["checkpoint"] for task in state["tasks"])):
            for path in ("state/checkpoint", "history"):
                responses.append(http.post(f"{at}/{path}", json={"checkpoint": inner}))
    for response in responses:
        response.raise_for_status()
    return "\n".join(response.text for response in responses)


@pytest.mark.parametrize("graph", ["desk", "desk_aloud"])
@pytest.mark.parametrize("question", ["why", "fail"])
def test_no_marker_reaches_a_client(secured, graph, question):
    with raw(secured, "a1") as http:
        thread, seen = http.post("/threads").json()["thread_id"], ""
        for given in ({"input": {"question": question}}, {"command": {"resume": "yes"}}):
            body = {"assistant_id": graph, "stream_mode": MODES, "stream_subgraphs": True} | given
            seen += http.post(f"/threads/{thread}/runs/stream", json=body).text
            seen += everything_about(http, thread, graph)
        with http.stream(
            "GET",
            f"/threads/{thread}/stream?stream_mode=run_modes,state_update",
            headers={"Last-Event-ID": "-"},
        ) as following:
            seen += "".join(iter(following.iter_lines().__next__, "id: 3:"))
    leaks = re.finditer("|".join((HIDDEN, *PRIVATE_NAMES)), seen)
    assert not [seen[leak.start() - 120 : leak.end()] for leak in leaks]
    for kind in ("values", "updates", "tasks", "checkpoints", "debug", "events", "state_update"):
        assert f"event: {kind}" in seen
    assert "approve?" in seen
    assert ("Error id" if question == "fail" else "public words now") in seen


def test_tokens_come_only_from_the_nodes_that_the_config_names(client):
    def tokens(graph):
        thread = new_thread(client)
        first = {"input": {"question": "why"}}
        parts = [
            part
            for given in (first, {"command": {"resume": 1}})
            for part in client.runs.stream(
                thread, graph, stream_mode="messages-tuple", **given, **CUSTOMER
            )
        ]
        return "".join(part.data[0]["content"] for part in parts if part.event == "messages")

    assert (tokens("desk"), tokens("desk_aloud")) == ("", "public words")


def test_an_output_with_messages_streams_all_but_private_ones(client):
    options = {"stream_mode": MODES, "metadata": {"ls_model_type": "chat"}}
    parts = list(client.runs.stream(None, "front", input={"messages": "hi"}, **options))
    assert not [part for part in parts if HIDDEN in str(part)]
    said = [part.data[0]["content"] for part in parts if part.event == "messages"]
    assert said == ["one moment", "hello", " ", "there"]


def test_tool_events_show_only_what_the_messages_do(client):
    parts = list(client.runs.stream(None, "agent", input={"messages": "hi"}, stream_mode=MODES))
    assert not [part for part in parts if HIDDEN in str(part)]
    calls = [part.data for part in parts if part.event == "tools"]
    assert [(call["tool_call_id"], call["event"]) for call in calls] == [
        ("one", "tool-started"),
        ("one", "tool-finished"),
        ("two", "tool-started"),
        ("two", "tool-error"),
    ]
    assert calls[0]["input"] == {"topic": "tea"}
    assert "about tea" in str(calls[1])


@pytest.fixture
def paused(client):
    thread = new_thread(client)
    result = client.runs.wait(thread, "desk", input={"question": "why"}, **CUSTOMER)
    assert list(result) == ["__interrupt__"]
    return thread


def test_only_input_keys_are_written(client, paused):
    def run(**given):
        return refusal(client.runs.wait, paused, "desk", **given, **CUSTOMER)

    for key in ("secret_notes", "answer", "no_such_key"):
        written = {"question": "q", key: "x"}
        assert run(input=written) == (422, f"'input.{key}' is not an input key.")
        refused = (422, f"'command.update.{key}' is not an input key.")
        assert run(command={"update": written}) == run(command={"update": [[key, "x"]]}) == refused
        assert refusal(client.threads.update_state, paused, written)[0] == 422
    client.threads.update_state(paused, {"question": "how"})
    assert client.threads.get_state(paused)["values"] == {"question": "how"}


def test_a_client_chooses_no_route(client, paused):
    for goto in ("speak", {"node": "speak", "input": {"question": "x"}}):
        refused = refusal(client.runs.wait, paused, "desk", command={"goto": goto}, **CUSTOMER)
        assert "'command.goto' is not allowed" in refused[1]
    assert refusal(client.threads.update_state, paused, {}, as_node="review")[0] == 422
    inner = client.threads.get_state(paused)["tasks"][0]["checkpoint"]
    assert refusal(client.threads.update_state, paused, {"answer": "x"}, checkpoint=inner)[0] == 422
    steps = [{"updates": [{"values": {}, "as_node": "review"}]}]
    assert refusal(client.threads.create, graph_id="desk", supersteps=steps)[0] == 422


def test_another_graph_is_no_way_in(client, paused):
    assert refusal(client.runs.wait, paused, "steps", input={})[0] == 409
    other = new_thread(client)
    config = {"configurable": {"thread_id": paused}}
    client.runs.wait(other, "steps", input={}, config=config)
    assert client.threads.get_state(paused)["next"] == ["review"]
    assert refusal(client.runs.wait, other, "desk", input={"question": ""}, **CUSTOMER)[0] == 409


def test_a_search_cannot_test_a_guess_at_a_private_key(client, paused):
    guess = {"secret_notes": f"{HIDDEN} state {HIDDEN} context"}
    assert client.threads.search(ids=[paused], values=guess) == []
    assert len(client.threads.search(ids=[paused], values={"question": "why"})) == 1
    assert refusal(client.threads.get_history, paused, metadata={"account": HIDDEN})[0] == 422


@pytest.mark.parametrize(
    ("graph", "given", "field"),
    [
        ("desk", None, "input"),
        ("desk", {}, "input.question"),
        ("desk", {"question": 1}, "input.question"),
        ("desk", {"question": "", "when": "soon"}, "input.when"),
        ("desk", ["question"], "input"),
        ("steps", {"log": ["a", 1]}, "input.log[1]"),
        ("chat", {"messages": [{"content": "no role"}]}, "input.messages"),
        ("orders", {"count": 0}, "input.count"),
        ("orders", {"itemName": "pie"}, "input.count"),
    ],
)
def test_bad_input_is_refused_by_field(client, graph, given, field):
    status, detail = refusal(client.runs.wait, None, graph, input=given, **CUSTOMER)
    assert (status, detail.split()[0]) == (422, f"'{field}'")


def test_json_becomes_the_types_that_the_schema_declares(client, paused):
    order = {"count": 2, "itemName": "pie", "due": "2031-01-01T00:00:00"}
    assert client.runs.wait(None, "orders", input=order)["receipt"] == "2 pie 2031"
    client.runs.wait(paused, "desk", input={"when": "2031-01-01T00:00:00"}, **CUSTOMER)
    result = client.runs.wait(paused, "desk", command={"resume": 1}, **CUSTOMER)
    assert result == {"answer": "public words 2031"}


def test_openapi_has_each_graphs_own_schemas(secured):
    with sdk(secured, "a1") as client:
        schemas = client.http.get("/openapi.json")["components"]["schemas"]
    assert list(schemas["desk.input"]["properties"]) == ["question", "when"]
    assert list(schemas["desk.output"]["properties"]) == ["answer"]
