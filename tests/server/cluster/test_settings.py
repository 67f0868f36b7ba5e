"""Reaching Temporal, and what the commands say when they cannot."""

import asyncio
import os
import socket
import sys

import pytest
from typer.testing import CliRunner

from stepgraph.cli import build_app
from stepgraph.loading import LoadError
from stepgraph.server.cluster.temporal import Address, connect
from tests.server.cluster.gateway import API_KEY, gateway
from tests.server.helpers import SOURCE, config, new_thread, sdk
from tests.support.cluster import Cluster


@pytest.fixture(scope="module")
def guarded(temporal, tmp_path_factory):
    with gateway(temporal.address, tmp_path_factory.mktemp("keys")) as opened:
        yield opened


@pytest.fixture
def dead_address():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_run_passes_through_tls_with_a_key_in_a_namespace(
    guarded, temporal, tmp_path, postgres_url
):
    address, variables = guarded
    settings = config(env=variables | {"TEMPORAL_NAMESPACE": "other"})
    with Cluster(tmp_path, settings, postgres_url, address) as cluster:
        worker = cluster.starting_worker()
        settings["env"]["TEMPORAL_NAMESPACE"] = "default"
        with sdk(cluster.server("--temporal-namespace", "other")) as client:
            task_queue, thread = worker.ready().task_queue, new_thread(client)
            assert client.runs.wait(thread, "steps", input={})["log"] == ["first", "hold", "last"]
        assert temporal.ended_histories(task_queue, thread, "other")
        assert not temporal.histories(task_queue)
        assert API_KEY not in cluster.logs()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"API_KEY": "mistyped-key"}, "TEMPORAL_API_KEY.*Wrong key"),
        ({"API_KEY": None}, "TEMPORAL_API_KEY.*Wrong key"),
        ({"NAMESPACE": "absent"}, "absent.*Create the namespace"),
        ({"TLS": "false"}, "without TLS"),
        ({"TLS_SERVER_NAME": "other.test"}, "with TLS"),
        ({"TLS_SERVER_CA_CERT_PATH": None}, "with TLS"),
        ({"TLS_CLIENT_CERT_PATH": None, "TLS_CLIENT_KEY_PATH": None}, "with TLS"),
        ({"TLS_CLIENT_KEY_PATH": "absent.key"}, "cannot be used.*absent.key"),
    ],
)
def test_a_wrong_setting_is_named(guarded, monkeypatch, changes, words):
    address, variables = guarded
    for name, value in (variables | {f"TEMPORAL_{n}": v for n, v in changes.items()}).items():
        if value:
            monkeypatch.setenv(name, value)
    with pytest.raises(LoadError, match=f"(?s){words}") as raised:
        asyncio.run(connect(Address(address)))
    assert "-key" not in str(raised.value)


@pytest.fixture(params=[["serve", "--port", "0"], ["worker"]], ids=["serve", "worker"])
def complaint(request, tmp_path, monkeypatch):
    def start(db, temporal):
        arguments = [*request.param, f"{SOURCE}:steps", "--db", db, "--temporal", temporal]
        result = CliRunner().invoke(build_app(), arguments)
        assert result.exit_code == 2, result.output
        return " ".join(result.output.split())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    return start


@pytest.mark.parametrize("module", ["temporalio", "psycopg", "cronsim"])
def test_a_missing_extra_is_named(complaint, dead_address, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    said = complaint(f"postgresql://{dead_address}/app", dead_address)
    assert "pip install 'stepgraph[temporal]'" in said


def test_sqlite_is_refused(complaint, dead_address, tmp_path):
    assert "--db postgresql://" in complaint("threads.db", dead_address)
    assert not (tmp_path / "threads.db").exists()


def test_an_address_that_leads_nowhere_is_named(complaint, dead_address, temporal):
    db = f"postgresql://app:hidden@{dead_address}/app"
    assert f"Cannot connect to Temporal at {dead_address}" in complaint(db, dead_address)
    assert "HOST:PORT" in complaint(db, f"http://{dead_address}")
    said = complaint(db, temporal.address)
    assert "Postgres" in said
    assert "hidden" not in said


def test_a_transaction_pooler_is_named(complaint, pgbouncer_url, temporal, monkeypatch):
    monkeypatch.setattr("stepgraph.server.cluster.bus._ECHO_SECONDS", 1)
    assert "pooler" in complaint(pgbouncer_url, temporal.address)


@pytest.mark.usefixtures("pgbouncer_url")
def test_a_session_pooler_serves(postgres_server, postgres_url, temporal, tmp_path):
    with (
        postgres_server.pgbouncer(postgres_url, "session", size=30) as url,
        Cluster(tmp_path, config(), url, temporal.address) as cluster,
    ):
        cluster.worker()
        with sdk(cluster.server()) as client:
            assert client.runs.wait(None, "steps", input={})["log"] == ["first", "hold", "last"]
