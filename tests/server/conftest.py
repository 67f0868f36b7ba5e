from contextlib import contextmanager

import pytest

from tests.server.helpers import Gate, config, raw, sdk, signed_in
from tests.support.server import ServerProcess


@contextmanager
def serving(request, folder, settings):
    url = None
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_server").create_database()
    with ServerProcess(folder, settings, url) as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def server(request, tmp_path_factory):
    """A server with no auth, shared by the tests that do not stop it."""
    with serving(request, tmp_path_factory.mktemp("open"), config()) as started:
        yield started


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def secured(request, tmp_path_factory):
    """A server with sign-in, a context function and no authorization handlers."""
    with serving(request, tmp_path_factory.mktemp("secured"), signed_in()) as started:
        yield started


@pytest.fixture
def client(server):
    with sdk(server) as opened:
        yield opened


@pytest.fixture
def http(server):
    with raw(server) as opened:
        yield opened


@pytest.fixture
def gate(tmp_path):
    made = Gate(tmp_path)
    yield made
    made.open()
