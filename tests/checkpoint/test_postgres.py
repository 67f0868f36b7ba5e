"""What is particular to Postgres: connections, pools, poolers and outages."""

import select
import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from stepgraph._db import postgres
from stepgraph.checkpoint._sql import _READ_BACK
from stepgraph.checkpoint.base import Row
from stepgraph.checkpoint.location import open_saver
from stepgraph.checkpoint.postgres import PostgresSaver
from stepgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from stepgraph.errors import StorageError
from stepgraph.store.postgres import PostgresStore
from tests.support.postgres import PASSWORD, PostgresServer

ONE, TWO = Row("", 1, b"one"), Row("", 2, b"two")
PREPARED = "SELECT count(*) FROM pg_prepared_statements"


def run(url, sql):
    with psycopg.connect(url, autocommit=True) as conn:
        cursor = conn.execute(sql)
        return cursor.fetchall() if cursor.description else None


def exercise(saver, thread="t"):
    rows = [Row("", n + 1, b"%d" % n) for n in range(12)]
    for row in rows:
        saver.append(thread, saver.head(thread), [row])
    saver.rewrite(thread, 12, rows, [("", 3)])
    assert saver.read_on(thread, "", 0, 99) == rows[2:]


def test_a_connection_lends_its_settings_and_keeps_its_transaction(postgres_url):
    run(postgres_url, "CREATE SCHEMA tenant")
    with psycopg.connect(postgres_url, row_factory=dict_row) as conn:
        conn.execute("SET search_path = tenant")
        conn.execute("CREATE TABLE uncommitted ()")
        exercise(PostgresSaver(conn))
        conn.rollback()
    tables = run(postgres_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'tenant'")
    assert sorted(tables) == [("stepgraph_formats",), ("stepgraph_rows",), ("stepgraph_threads",)]


def test_a_pool_gets_its_connection_back_as_it_was(postgres_url):
    options = {"row_factory": dict_row, "prepare_threshold": 3}
    with ConnectionPool(postgres_url, min_size=1, max_size=1, kwargs=options) as pool:
        exercise(PostgresSaver(pool))
        with pool.connection() as conn:
            assert (conn.autocommit, conn.prepare_threshold) == (False, 3)


async def test_async_ways_in(postgres_url):
    async with await psycopg.AsyncConnection.connect(postgres_url) as conn:
        saver = AsyncPostgresSaver(conn)
        await saver.setup()
        exercise(saver, "connection")
    async with AsyncConnectionPool(postgres_url, min_size=1, open=False) as pool:
        exercise(AsyncPostgresSaver(pool), "pool")
    async with AsyncPostgresSaver.from_conn_string(postgres_url) as saver:
        assert saver.heads(None, 9) == [("connection", 12), ("pool", 12)]


def test_pool_config_reaches_the_connections(postgres_url):
    config = {"max_size": 1, "kwargs": {"application_name": "mine", "autocommit": True}}
    with PostgresStore.from_conn_string(postgres_url, pool_config=config) as store:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda n: store.put(("a",), n, {}), range(20)))
        named = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'mine'"
        assert run(postgres_url, named) == [(1,)]


def test_a_direct_connection_prepares_and_commits_as_the_server_says(postgres_url):
    with open_saver(postgres_url) as saver:
        exercise(saver)
        assert saver._db.query(PREPARED) != [(0,)]
        assert saver._db.query("SHOW synchronous_commit") == [("on",)]


def test_a_plan_made_for_a_short_thread_suits_a_long_one(postgres_url):
    with open_saver(postgres_url) as saver:
        saver.append("t", 0, [ONE])
        saver._db.query("ANALYZE")
        for _ in range(9):
            saver.read_back("t", "", None, 1)
        saver.append("t", 1, [Row("", n, b"x") for n in range(2, 3000)])
        with saver._db.transaction() as tx:
            count = (
                "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables"
                " WHERE relname = 'stepgraph_rows'"
            )
            [(before,)] = tx.query(count)
            assert tx.query(_READ_BACK, thread_id="t", ns="", bound=2**63 - 1, limit=1)
            assert tx.query(count) == [(before + 1,)]


def test_a_transaction_pooler_is_left_with_no_session_state(pgbouncer_url):
    with (
        open_saver(pgbouncer_url) as own,
        ConnectionPool(pgbouncer_url, min_size=2, kwargs={"prepare_threshold": 0}) as pool,
        psycopg.connect(pgbouncer_url) as conn,
        ThreadPoolExecutor(6) as threads,
    ):
        list(threads.map(exercise, [own, PostgresSaver(pool), PostgresSaver(conn)] * 2, "abcdef"))
    for _ in range(2):  # The pooler takes its two connections by turns.
        assert run(pgbouncer_url, PREPARED) == [(0,)]
        assert run(pgbouncer_url, "SHOW plan_cache_mode") == [("auto",)]


@pytest.mark.parametrize("source", ["url", "pool"])
def test_dropped_connections_are_replaced(postgres_url, source):
    with ConnectionPool(postgres_url, min_size=2) as pool:
        saver = PostgresSaver(pool if source == "pool" else postgres_url)
        saver.append("t", 0, [ONE])
        for call in (lambda: saver.append("t", 1, [TWO]), lambda: saver.rewrite("t", 2, [], [])):
            run(
                postgres_url,
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()",
            )
            call()
        assert saver.read_on("t", "", 0, 9) == [ONE, TWO]


@pytest.mark.usefixtures("postgres_server")  # Skips where Postgres is missing.
def test_a_call_waits_out_a_crash_but_not_for_ever(monkeypatch):
    with PostgresServer(durable=False) as server, open_saver(server.url()) as saver:
        saver.append("t", 0, [ONE])
        server.stop("immediate")
        with monkeypatch.context() as patch:
            patch.setattr(postgres, "RECONNECT_SECONDS", 0.05)
            with pytest.raises(StorageError, match="connection"):
                saver.head("t")
        with ThreadPoolExecutor(1) as thread:
            waiting = thread.submit(saver.append, "t", 1, [TWO])
            server.start()
            waiting.result()
        assert saver.read_on("t", "", 0, 9) == [ONE, TWO]


class Relay:
    """Stands between a client and the server. Counts requests, and can lose an answer."""

    def __init__(self, port):
        self.port, self.requests, self.lose_answer = port, 0, False

    @contextmanager
    def listening(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=self.serve, args=[listener], daemon=True).start()
            yield listener.getsockname()[1]

    def serve(self, listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                with client, socket.create_connection(("127.0.0.1", self.port)) as server:
                    self.pass_on(client, server)

    def pass_on(self, client, server):
        while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 20):
            if source is client:
                self.requests += 1
            elif self.lose_answer:
                self.lose_answer = False
                return
            (server if source is client else client).sendall(data)


def test_an_append_is_one_round_trip_and_survives_a_lost_answer(postgres_server, postgres_url):
    relay = Relay(postgres_server.port)
    rows = [Row(f"ns{n % 2}", n, b"%d" % n) for n in range(1, 61)]
    with relay.listening() as port:
        url = postgres_server.url(postgres_url.rpartition("/")[2], port)
        with open_saver(url) as saver:
            for head in range(0, 40, 10):
                relay.requests = 0
                saver.append("t", head, rows[head : head + 10])
            assert relay.requests == 1
            relay.lose_answer = True
            saver.append("t", 40, rows[40:])
            assert not relay.lose_answer
            assert saver.read_on("t", "ns1", 0, 99) == rows[::2]


def test_a_full_disk_is_named_and_moves_nothing(postgres_url):
    with open_saver(postgres_url) as saver:
        saver.append("t", 0, [ONE])
        run(
            postgres_url,
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql"
            " AS 'BEGIN RAISE disk_full; END';"
            "CREATE TRIGGER no_room AFTER INSERT ON stepgraph_rows EXECUTE FUNCTION no_room()",
        )
        with pytest.raises(StorageError, match="Free some space"):
            saver.append("t", 1, [TWO])
        assert (saver.head("t"), saver.read_on("t", "", 0, 9)) == (1, [ONE])


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz"])
def test_an_error_never_shows_the_password(postgres_url, password):
    url = postgres_url.replace(PASSWORD, password)
    with pytest.raises(StorageError, match="password") as caught, open_saver(url):
        pass
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
