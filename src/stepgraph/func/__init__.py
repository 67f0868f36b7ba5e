"""The functional API: a workflow as a plain function, with tasks that are not repeated."""

from stepgraph.func.entrypoints import entrypoint
from stepgraph.func.tasks import task

__all__ = ["entrypoint", "task"]
