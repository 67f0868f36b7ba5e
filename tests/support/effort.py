"""How hard the seeded tests try. STEPGRAPH_EFFORT=20 runs twenty times as many cases."""

import os

from hypothesis import HealthCheck, settings


def cases(usual):
    return usual * int(os.environ.get("STEPGRAPH_EFFORT", "1"))


def seeded(usual):
    """Hypothesis settings that give the same examples on every run, however busy the machine."""
    return settings(
        max_examples=cases(usual),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
