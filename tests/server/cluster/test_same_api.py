"""The lone server's tests of runs, resources and the boundary, against servers and workers."""

from tests.server.test_boundary import *  # noqa: F403
from tests.server.test_resources import *  # noqa: F403
from tests.server.test_runs import *  # noqa: F403


def test_health_and_metrics(http):
    """A server counts its requests. Runs are counted by the workers that execute them."""
    assert http.get("/ok").json() == {"ok": True}
    assert 'stepgraph_requests_total{method="GET",route="/ok"' in http.get("/metrics").text
