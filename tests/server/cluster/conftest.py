from contextlib import contextmanager

import pytest

from tests.server.helpers import config, sdk, signed_in
from tests.support.cluster import Cluster
from tests.support.missing import missing
from tests.support.postgres import NotInstalledError
from tests.support.temporal import TemporalServer

# So that a busy machine is not taken for a dead worker, where no test kills one.
PATIENT = {"takeover_seconds": 60}


@pytest.fixture(scope="package")
def temporal():
    try:
        server = TemporalServer(namespaces=["other"])
    except NotInstalledError as error:
        missing(str(error))
    with server:
        yield server


class Served:
    """Servers and workers, which stand in for a lone server."""

    def __init__(self, cluster, servers, workers):
        self.cluster, self.servers, self.workers = cluster, servers, workers
        self.url, self.folder = servers[0].url, workers[0].folder

    @property
    def log(self):
        return self.cluster.logs()


@contextmanager
def serving(request, settings, size):
    folder = request.getfixturevalue("tmp_path_factory").mktemp("cluster")
    db = request.getfixturevalue("postgres_server").create_database()
    with Cluster(folder, settings, db, request.getfixturevalue("temporal").address) as cluster:
        workers = [cluster.starting_worker() for _ in range(size)]
        servers = [cluster.server() for _ in range(size)]
        yield Served(cluster, servers, [worker.ready() for worker in workers])


@pytest.fixture(scope="package")
def server(request, temporal):
    """Two servers and two workers, with no auth."""
    with serving(request, config(limits=PATIENT), size=2) as started:
        yield started


@pytest.fixture(scope="package")
def secured(request, temporal):
    with serving(request, signed_in(limits=PATIENT), size=1) as started:
        yield started


@pytest.fixture
def other(server):
    """A client of the server that `client` does not use."""
    with sdk(server.servers[1]) as opened:
        yield opened
