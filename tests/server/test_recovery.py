"""Stopping the server, gently and otherwise."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.server.helpers import config, new_thread, raw, refusal, sdk, signed_in
from tests.support.server import ServerProcess, eventually

ALL = ["first", "hold", "last"]


def test_accepted_runs_survive_a_kill(tmp_path, location, gate):
    with ServerProcess(tmp_path, signed_in(), location) as server, sdk(server, "a1") as client:
        earlier, thread, other = new_thread(client), new_thread(client), new_thread(client)
        done = [client.runs.create(earlier, "steps", input={})["run_id"] for _ in range(2)]
        client.runs.join(earlier, done[1])
        client.runs.create(thread, "steps", input=gate.input | {"log": ["a"]})
        queued = client.runs.create(thread, "steps", input={"log": ["b"]})
        eventually(lambda: client.threads.get_state(thread)["next"] == ["hold"])
        personal = client.runs.create(other, "personal", input=gate.input)
        needy = client.runs.create(None, "personal", input=gate.input, context={"suffix": "!"})
        stateless = client.runs.create(None, "steps", input=gate.input, durability="sync")
        gate.reached(4)
        server.kill()
        gate.open()
        server.start()

        def result(run):
            return client.runs.join(run["thread_id"], run["run_id"])

        assert result(queued)["log"] == ["a", *ALL, "b", *ALL]
        assert result(stateless)["log"] == ALL
        assert gate.calls().count("first") == 3  # a stored step is not run again
        assert result(personal)["seen"]["customer"] == "a1/a#2"
        assert "context came with its request" in result(needy)["__error__"]["message"]
        assert client.runs.join(earlier, done[0]) == {"log": ALL}


@pytest.mark.filterwarnings("ignore:Request failed, attempting reconnect")
def test_clients_that_were_listening_reconnect(tmp_path, gate):
    with ServerProcess(tmp_path, config()) as server, sdk(server) as client:
        with ThreadPoolExecutor(2) as pool:
            waited = pool.submit(client.runs.wait, None, "steps", input=gate.input)
            streamed = pool.submit(list, client.runs.stream(None, "steps", input=gate.input))
            gate.reached(2)
            server.kill()
            gate.open()
            server.start()
        assert waited.result()["log"] == streamed.result()[-1].data["log"] == ALL


def test_recovery_does_not_pass_a_breakpoint(tmp_path):
    path = str(tmp_path / "server.db")
    with ServerProcess(tmp_path, config(), path) as server, sdk(server) as client:
        thread = new_thread(client)
        client.runs.wait(thread, "guarded", input={})
        server.kill()
        with closing(sqlite3.connect(path)) as db, db:  # as if it died before recording the end
            db.execute("UPDATE stepgraph_runs SET status = 'running'")
        server.start()
        assert client.runs.join(thread, client.runs.list(thread)[0]["run_id"]) == {"log": ["first"]}
        assert client.threads.get(thread)["status"] == "interrupted"


def test_a_run_that_keeps_dying_is_given_up(tmp_path, gate):
    with ServerProcess(tmp_path, config(limits={"attempts": 1})) as server, sdk(server) as client:
        run = client.runs.create(None, "steps", input=gate.input)
        server.kill()
        server.start()
        failure = client.runs.join(run["thread_id"], run["run_id"])["__error__"]
        assert "given up" in failure["message"]


def test_sigterm_lets_runs_finish_and_takes_no_more(tmp_path, location, gate):
    with ServerProcess(tmp_path, config(), location) as server, sdk(server) as client:
        with ThreadPoolExecutor(1) as pool, raw(server) as http:
            waited = pool.submit(client.runs.wait, None, "steps", input=gate.input)
            gate.reached()
            server.terminate()
            eventually(lambda: http.get("/ok").status_code == 503)
            assert refusal(client.runs.create, None, "steps", input={})[0] == 503
            gate.open()
        assert waited.result()["log"] == ALL
        assert server.process.wait(60) == 0
        assert "Traceback" not in server.log


def test_a_run_that_outlasts_the_drain_resumes_at_the_next_start(tmp_path, location, gate):
    settings = config(limits={"drain_seconds": 0.1})
    with ServerProcess(tmp_path, settings, location) as server, sdk(server) as client:
        run = client.runs.create(new_thread(client), "steps", input=gate.input)
        gate.reached()
        server.terminate()
        assert server.process.wait(60) == 0
        gate.open()
        server.start()
        assert client.runs.join(run["thread_id"], run["run_id"])["log"] == ALL
        assert gate.calls() == ["first", "hold", "hold", "last"]


def test_a_second_server_is_kept_off_the_database(tmp_path, location):
    second = ServerProcess(tmp_path / "second", config(), location)
    with ServerProcess(tmp_path, config(), location), pytest.raises(AssertionError, match="in use"):
        second.start()


def test_a_blocked_node_does_not_keep_the_process(tmp_path, gate):
    with (
        ServerProcess(tmp_path, config(limits={"drain_seconds": 0})) as server,
        sdk(server) as client,
    ):
        client.runs.create(None, "blocked", input=gate.input)
        gate.reached()
        server.terminate()
        assert server.process.wait(30) == 0


def test_a_run_outlasts_a_restart_of_postgres(tmp_path, postgres_server, postgres_url, gate):
    with ServerProcess(tmp_path, config(), postgres_url) as server, sdk(server) as client:
        run = client.runs.create(new_thread(client), "steps", input=gate.input)
        gate.reached()
        postgres_server.stop()
        gate.open()
        postgres_server.start()
        assert client.runs.join(run["thread_id"], run["run_id"])["log"] == ALL


def test_an_assistants_context_is_stored_only_if_the_config_says_so(tmp_path):
    def customer():
        return client.runs.wait(None, assistant, input={})["seen"]["customer"]

    def is_on_disk():
        return any(b"customer-7" in path.read_bytes() for path in tmp_path.glob(".stepgraph/*"))

    context, yearly = {"customer": "customer-7"}, {"schedule": "0 0 1 1 *", "input": {}}
    with ServerProcess(tmp_path, config()) as server, sdk(server) as client:
        assistant = client.assistants.create("personal", context=context)["assistant_id"]
        assert "store_assistant_context" in refusal(client.crons.create, assistant, **yearly)[1]
        assert not is_on_disk()
    storing = config(store_assistant_context=True)
    with ServerProcess(tmp_path, storing) as server, sdk(server) as client:
        assert "Update the assistant" in refusal(customer)[1]
        client.assistants.update(assistant, context=context)
        client.crons.create(assistant, **yearly)
        assert (customer(), is_on_disk()) == ("customer-7", True)


def test_an_encrypted_graphs_runs_are_stored_encrypted_and_recovered(tmp_path, gate):
    with ServerProcess(tmp_path, config()) as server, sdk(server) as client:
        ended = client.runs.create(None, "locked", input={"log": ["plain words"]})
        client.runs.join(ended["thread_id"], ended["run_id"])
        thread = new_thread(client)
        client.runs.create(thread, "locked", input=gate.input)
        queued = client.runs.create(thread, "locked", command={"resume": "plain words"})
        server.kill()
        assert not any(b"plain words" in p.read_bytes() for p in tmp_path.glob(".stepgraph/*"))
        gate.open()
        server.start()
        assert client.runs.join(thread, queued["run_id"])["log"][-1] == "'plain words'"
        assert client.runs.join(ended["thread_id"], ended["run_id"])["log"][0] == "plain words"
