from contextlib import ExitStack

import pytest

from stepgraph.checkpoint.location import open_saver
from stepgraph.checkpoint.memory import InMemorySaver
from tests.support.missing import missing


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def postgres_server():
    from tests.support.postgres import NotInstalledError, PostgresServer

    try:
        server = PostgresServer(durable=False)
    except NotInstalledError as error:
        missing(str(error))
    with server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """A new, empty database."""
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture
def pgbouncer_url(postgres_server, postgres_url):
    """The same database, behind a transaction pooler."""
    from tests.support.postgres import NotInstalledError

    with ExitStack() as stack:
        try:
            url = stack.enter_context(postgres_server.pgbouncer(postgres_url))
        except NotInstalledError as error:
            missing(str(error))
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """The path or URL of an empty database of each kind."""
    return _location(request, tmp_path)


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def saver(request, tmp_path):
    """An empty saver of each kind."""
    if request.param == "memory":
        yield InMemorySaver()
    else:
        with open_saver(_location(request, tmp_path)) as opened:
            yield opened


def _location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "stepgraph.db")


@pytest.fixture(params=["sync", "async"])
def via(request):
    """Calls a graph through each driver: `via.invoke(graph, input)`."""
    from tests.support.graphs import Async, Sync

    return Sync if request.param == "sync" else Async
