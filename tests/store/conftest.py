from contextlib import ExitStack

import psycopg
import pytest

from stepgraph.store.memory import InMemoryStore
from stepgraph.store.postgres import PostgresStore
from stepgraph.store.sqlite import SqliteStore
from tests.support.missing import missing


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def open_store(request, tmp_path):
    """Opens a store of each kind, with the options given."""

    def open_store(**options):
        if request.param == "memory":
            return InMemoryStore(**options)
        if request.param == "sqlite":
            return stack.enter_context(SqliteStore.from_conn_string(tmp_path / "s.db", **options))
        url = request.getfixturevalue("pgvector_url" if "index" in options else "postgres_url")
        return stack.enter_context(PostgresStore.from_conn_string(url, **options))

    with ExitStack() as stack:
        yield open_store


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def pgvector_url(postgres_url):
    with psycopg.connect(postgres_url) as conn:
        if not conn.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").rowcount:
            missing("Install pgvector, or run .ci/install-postgres.")
    return postgres_url
