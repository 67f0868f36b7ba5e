"""The lone server's tests of runs, resources and the boundary, against servers and workers."""

from tests.server.test_boundary import *  # noqa: F403
from tests.server.test_resources import *  # noqa: F403
from tests.server.test_runs import *  # noqa: F403
