"""The lone server's tests of runs and of the boundary, against a server and a worker."""

from tests.server.test_boundary import *  # noqa: F403
from tests.server.test_runs import *  # noqa: F403
