"""What only a cluster's tests need."""

import time
from pathlib import Path

from stepgraph.graph import START, StateGraph
from tests.server.project.graphs import Log, note


async def hog(state: Log):
    """Holds its worker's event loop until the gate opens."""
    update = note(state, "hold")
    while not Path(state["gate"]).exists():
        time.sleep(0.01)
    return update


hogging = StateGraph(Log).add_node(hog).add_edge(START, "hog").compile()
