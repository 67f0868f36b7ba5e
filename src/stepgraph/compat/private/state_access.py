"""Two functions in a node's config, with which deepagents reads and writes state in mid-node.

Configs carry them only once a package has imported their keys.
"""

from typing import Any

from stepgraph._current import current_task
from stepgraph.engine import configs, pushes

CONFIG_KEY_READ = "__pregel_read"
CONFIG_KEY_SEND = "__pregel_send"


def _read(select: str | list[str], fresh: bool = False) -> Any:
    """One key's value, or a dict of several. If `fresh`, with the node's own writes so far."""
    if not isinstance(select, str):
        return {name: _read(name, fresh) for name in select}
    task = current_task(CONFIG_KEY_READ)
    return pushes.read(task, select) if fresh else task.run.values.get(select)


def _send(writes: pushes.Pushes) -> None:
    pushes.push(current_task(CONFIG_KEY_SEND), writes)


configs.EXTRAS.update({CONFIG_KEY_READ: _read, CONFIG_KEY_SEND: _send})
