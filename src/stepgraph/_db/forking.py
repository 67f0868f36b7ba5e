"""Keeping SQLite connections from crossing a fork.

A child does not inherit file locks, but its copy of SQLite believes that it does. The parent could
then delete the write-ahead log while the child still commits to it.
"""

from __future__ import annotations

import os
import threading
import weakref
from contextlib import AbstractContextManager, ExitStack
from typing import Protocol


class Reconnects(Protocol):
    def disconnected(self) -> AbstractContextManager[None]: ...


_lock = threading.RLock()
_databases: weakref.WeakSet[Reconnects] = weakref.WeakSet()
_forking = ExitStack()


def disconnect_for_forks(database: Reconnects) -> None:
    with _lock:
        _databases.add(database)


def _disconnect_all() -> None:
    _lock.acquire()
    _forking.callback(_lock.release)
    for database in list(_databases):
        _forking.enter_context(database.disconnected())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_disconnect_all, after_in_parent=_forking.close, after_in_child=_forking.close
    )
