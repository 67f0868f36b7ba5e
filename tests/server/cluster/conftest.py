from contextlib import contextmanager

import pytest

from tests.server.helpers import config, signed_in
from tests.support.cluster import Cluster
from tests.support.missing import missing
from tests.support.postgres import NotInstalledError
from tests.support.temporal import TemporalServer


@pytest.fixture(scope="package")
def temporal():
    try:
        server = TemporalServer(namespaces=["other"])
    except NotInstalledError as error:
        missing(str(error))
    with server:
        yield server


@pytest.fixture
def cluster(tmp_path, postgres_url, temporal):
    """An empty cluster, for a test that kills what it starts."""
    with Cluster(tmp_path, config(), postgres_url, temporal.address) as empty:
        yield empty


class Served:
    """A server and a worker, which stand in for a lone server."""

    def __init__(self, cluster, server, worker):
        self.cluster, self.worker = cluster, worker
        self.url, self.folder = server.url, server.folder

    @property
    def log(self):
        return self.cluster.logs()


@contextmanager
def serving(folder, settings, postgres_server, temporal):
    with Cluster(folder, settings, postgres_server.create_database(), temporal.address) as cluster:
        worker = cluster.starting_worker()
        yield Served(cluster, cluster.server(), worker.ready())


@pytest.fixture(scope="package")
def server(tmp_path_factory, postgres_server, temporal):
    with serving(tmp_path_factory.mktemp("open"), config(), postgres_server, temporal) as started:
        yield started


@pytest.fixture(scope="package")
def secured(tmp_path_factory, postgres_server, temporal):
    folder = tmp_path_factory.mktemp("secured")
    with serving(folder, signed_in(), postgres_server, temporal) as started:
        yield started
