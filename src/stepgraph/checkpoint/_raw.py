"""What to say to code that expects a saver of LangGraph's, which trades in raw checkpoints."""

from typing import NoReturn

_SYNC = ("get", "get_tuple", "list", "put", "put_writes")
_METHODS = (*_SYNC, *(f"a{name}" for name in _SYNC))


class _Absent:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, saver: object, cls: type) -> NoReturn:
        raise AttributeError(
            f"{cls.__name__} has no '{self._name}': stepgraph stores no raw checkpoints. Read a "
            "thread with graph.get_state or get_state_history, change it with update_state, and "
            "list the threads with the saver's threads()."
        )


def explain_absences(base: type) -> None:
    for name in _METHODS:
        setattr(base, name, _Absent(name))


def refuse_overrides(cls: type) -> None:
    """An override would never be called, and may have been meant to redact or to restrict."""
    for name in _METHODS:
        if hasattr(cls, name):
            raise TypeError(
                f"{cls.__name__} defines '{name}', which stepgraph would never call: it stores no "
                "raw checkpoints. Use a saver from stepgraph.checkpoint, or implement the methods "
                "of its BaseCheckpointSaver."
            )
