"""A graph that can be run."""

from stepgraph.pregel.main import Pregel

__all__ = ["Pregel"]
