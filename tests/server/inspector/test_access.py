"""What the token guards, and how it is handed over."""

import json
import re
import sys
from urllib.parse import quote

import httpx
import pytest

from stepgraph.server.inspector import TOKEN_VARIABLE
from stepgraph.server.inspector.api import OPERATIONS
from tests.server.inspector.helpers import LARKSPUR, Inspected
from tests.support.server import eventually

CONFIG = {"graphs": {"desk": f"{LARKSPUR}/graph.py:graph"}}


def test_no_route_answers_without_the_token(desk):
    thread = desk.thread_after("larkspur", {"question": "Refund invoice 1001"}, "c-100")
    key = desk.keys["c-100"]
    credentials = [
        {},
        {"X-Inspector-Token": ""},
        {"X-Inspector-Token": desk.token[:-1]},
        {"X-Inspector-Token": "%C3%A9"},
        {"X-Inspector-Token": key},
        {"Authorization": f"Bearer {key}"},
        {"X-Inspector-User": '{"identity": "c-100"}'},
    ]
    with httpx.Client(base_url=f"{desk.url}/inspector/api") as http:
        answers = {
            (response.status_code, response.text)
            for operation in OPERATIONS
            for headers in credentials
            for path in [re.sub(r"{.*?}", thread, operation.path)]
            for response in [http.request(operation.method, path, headers=headers)]
        }
    [(status, text)] = answers
    assert (status, list(json.loads(text))) == (401, ["detail"])
    with desk.operator() as operator:
        found = operator.get(f"/threads/{thread}/outline").raise_for_status()
        assert found.headers["cache-control"] == "no-store"
        assert operator.get("/server", headers={"Origin": "http://other.test"}).status_code == 403
    as_client = {"Authorization": f"Bearer {desk.token}", "X-Inspector-Token": desk.token}
    assert httpx.get(f"{desk.url}/threads/{thread}", headers=as_client).status_code == 401


def test_a_users_thread_is_run_as_that_user(desk):
    thread = desk.thread_after("larkspur", {"question": "Hello"}, "c-300")
    body = {"assistant_id": "larkspur", "input": {"question": "What do I owe?"}}
    other = {"X-Inspector-User": quote('{"identity": "c-100"}')}
    with desk.operator() as operator, desk.client("c-300") as client:
        run = operator.post(f"/threads/{thread}/runs", json=body, headers=other).json()
        assert "INV-3001" in client.runs.join(thread, run["run_id"])["answer"]["text"]


def test_a_chosen_token_is_not_logged(tmp_path, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "a-token-of-some-length")
    with Inspected(tmp_path, CONFIG) as server:
        headers = {"X-Inspector-Token": "a-token-of-some-length"}
        httpx.get(f"{server.url}/inspector/api/server", headers=headers).raise_for_status()
        assert server.link == f"{server.url}/inspector"


def test_a_short_token_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "secret")
    with pytest.raises(AssertionError, match="at least 16 characters"):
        Inspected(tmp_path, CONFIG).start()


def test_it_can_be_turned_off(tmp_path):
    with Inspected(tmp_path, CONFIG, arguments=["--no-inspector"]) as server:
        assert httpx.get(f"{server.url}/inspector").status_code == 404


def test_a_browser_is_opened_with_a_ticket_that_works_once(tmp_path, monkeypatch, page):
    script, told = tmp_path / "browser.py", tmp_path / "told"
    script.write_text("import sys\nopen('told', 'w').write(sys.argv[1])")
    monkeypatch.setenv("BROWSER", f"{sys.executable} {script} %s")
    with Inspected(tmp_path, CONFIG, arguments=["--open"]) as server:
        link = eventually(lambda: told.exists() and told.read_text())
        assert server.token not in link
        page.goto(link)
        page.get_by_text("Checks pass").wait_for()
        headers = {"X-Inspector-Token": link.partition("#ticket=")[2]}
        assert httpx.post(f"{server.url}/inspector/ticket", headers=headers).status_code == 401
