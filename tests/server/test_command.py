"""`stepgraph serve`, and its config file."""

import json
import os
import sys

import httpx
import pytest
import watchfiles
from typer.testing import CliRunner

from stepgraph.cli import build_app
from stepgraph.loading import LoadError
from stepgraph.server.config import Config, Project
from stepgraph.server.factories import GraphFactory
from tests.server.helpers import SOURCE, sdk
from tests.support.server import ServerProcess, eventually

WRITTEN_FOR_LANGGRAPH = """
import os
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    said: str

def speak(state):
    return {"said": os.environ.get("WORD", "one")}

graph = StateGraph(State).add_node(speak).add_edge(START, "speak").compile()
"""
GRAPHS = {"graphs": {"g": "./app.py:graph"}}


def test_a_langgraph_project_is_served_as_it_is(tmp_path):
    (tmp_path / "app.py").write_text(WRITTEN_FOR_LANGGRAPH)
    (tmp_path / ".env").write_text("\ufeffWORD=from-env\r\n")
    settings = GRAPHS | {"dependencies": ["."], "env": ".env", "python_version": "3.11"}
    (tmp_path / "langgraph.json").write_text(json.dumps(settings), encoding="utf-8-sig")
    arguments = ["--config", "../langgraph.json"]
    with ServerProcess(tmp_path / "away", None, None, arguments) as server, sdk(server) as client:
        assert client.runs.wait(None, "g", input={}) == {"said": "from-env"}
        assert "python_version" in server.log
    assert (tmp_path / ".stepgraph" / "server.db").exists()


def test_the_key_in_the_environment_encrypts(tmp_path):
    (tmp_path / "app.py").write_text(WRITTEN_FOR_LANGGRAPH)
    settings = GRAPHS | {"env": {"LANGGRAPH_AES_KEY": "k" * 32, "WORD": "kept-secret"}}
    with ServerProcess(tmp_path, settings, "threads.db") as server, sdk(server) as client:
        thread = client.threads.create()["thread_id"]
        client.runs.wait(thread, "g", input={})
        assert client.threads.get_state(thread)["values"] == {"said": "kept-secret"}
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("threads.db*"))
    assert thread.encode() in stored
    assert b"kept-secret" not in stored


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_an_env_file_that_is_not_utf8_is_named(tmp_path, encoding):
    (tmp_path / ".env").write_text("WORD=one", encoding=encoding)
    with pytest.raises(LoadError, match=r"env (file )?as UTF-8"):
        Project(Config(**GRAPHS, env=".env"), tmp_path).prepare_process()


def test_a_value_that_the_environment_cannot_encode_is_named(tmp_path):
    with pytest.raises(LoadError, match=r"WORD .* encoding"):
        Project(Config(**GRAPHS, env={"WORD": "\ud800"}), tmp_path).prepare_process()


def test_an_option_in_env_is_not_ignored_silently(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", {})
    Project(Config(**GRAPHS, env={"STEPGRAPH_DB": "mine.db"}), tmp_path).prepare_process()
    assert "STEPGRAPH_DB in `env` is not used" in caplog.text


def test_a_config_that_is_not_utf8_is_named(tmp_path):
    (path := tmp_path / "langgraph.json").write_text('{"graphs": {"é": "a"}}', encoding="cp1252")
    with pytest.raises(LoadError, match="Save it as UTF-8"):
        Project.read(path)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda config: config["configurable"]["model"], "(?s)needs defaults.*KeyError: 'model'"),
        (lambda config, model: None, "takes 'model'"),
        (lambda: None, "returns a NoneType"),
    ],
)
def test_a_fault_in_a_factory_is_named(function, words):
    with pytest.raises(LoadError, match=words):
        GraphFactory(function, "app.py:make").sample("g")


def test_reload_serves_the_edited_file(tmp_path):
    source = tmp_path / "app.py"
    source.write_text(WRITTEN_FOR_LANGGRAPH)
    with ServerProcess(tmp_path / "away", None, None, ["../app.py", "--reload"]) as server:
        try:
            source.write_text(WRITTEN_FOR_LANGGRAPH.replace('"one"', '"another"'))
            eventually(lambda: server.log.count("Serving") > 1)
            url = eventually(lambda: server.log.rpartition(" at ")[2].split()[0])
            body = {"assistant_id": "app", "input": {}}
            assert httpx.post(f"{url}/runs/wait", json=body).json() == {"said": "another"}
        finally:
            server.terminate()
            server.process.wait(60)


def test_reload_watches_env_files_and_not_an_editors(monkeypatch):
    options = {}
    monkeypatch.setattr(watchfiles, "run_process", lambda *_, **given: options.update(given))
    CliRunner().invoke(build_app(), ["serve", "--reload"])
    watched = ["app.py", "langgraph.json", ".env", ".env.local", "prod.env"]
    names = [*watched, ".env.swp", "server.db", ".venv/lib.py"]
    assert [name for name in names if options["watch_filter"](None, f"/app/{name}")] == watched


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps(GRAPHS | {"webhooks": {}}), "does not support 'webhooks'"),
        (json.dumps(GRAPHS | {"http": {"app": "x"}}), "does not support 'http.app'"),
        (json.dumps(GRAPHS | {"contxt": "x"}), "did you mean 'context'"),
        ('{"graphs": {"g": {"path": "x", "nodes": []}}}', "'graphs.g.nodes'"),
        (json.dumps(GRAPHS | {"limits": {"running": 0}}), "limits.running"),
        ('{"graphs": {"g": "a", "g": "b"}}', "'g' appears twice"),
        ('{"graphs": {},\n}', "trailing commas.* line [12]"),
        ('{"graphs": {"g": "a"}, "store": {"ttl": {"default_ttl": NaN}}}', "default_ttl"),
        ("{}", "graphs"),
    ],
)
def test_a_fault_in_the_config_is_named(tmp_path, text, words):
    (path := tmp_path / "langgraph.json").write_text(text)
    with pytest.raises(LoadError, match=words):
        Project.read(path)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "There is no langgraph.json"),
        ([f"{SOURCE}:steps", "--host", "0.0.0.0"], "no auth is configured"),
        ([f"{SOURCE}:stesp"], "did you mean 'steps'"),
        (["a.py", "--config", "b.json"], "not both"),
        (["--reload", "--config", "gone/b.json"], "There is no folder gone"),
        (["other.json"], "serve --config other.json"),
    ],
)
def test_the_command_says_why_it_will_not_start(tmp_path, monkeypatch, arguments, words):
    (tmp_path / "other.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    result = CliRunner().invoke(build_app(), ["serve", *arguments])
    assert result.exit_code == 2
    assert words in result.output
