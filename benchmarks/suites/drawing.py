"""Drawing, checking and the command line. `benchmarks.drawing` prints its own rows."""

from benchmarks import drawing
from benchmarks.harness import Custom


def workloads(quick):
    sizes = [10, 100] if quick else [10, 100, 1000]
    return [
        Custom("drawings", lambda bench: drawing.race_drawings(sizes) or ()),
        Custom("commands", lambda bench: drawing.race_commands() or ()),
    ]
