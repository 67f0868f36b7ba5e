"""Where Postgres connections come from.

A synchronous pool lends us its own. For anything else we open connections to the same database,
with the same session settings, so that the owner's transactions and ours never mix.
"""

from __future__ import annotations

import inspect
import os
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from stepgraph._db.postgres_session import Connection, Session
from stepgraph._db.waiting import wait_for
from stepgraph.errors import StorageError

Params = dict[str, Any]

POOL_SIZE = 10
POOL_WAIT_SECONDS = 30.0
_PREPARE_AFTER = 1
# Our statements are written to walk an index, so planning one anew finds nothing better. A plan
# that was made while a table was small must not scan it, though. That rule inflates the cost of
# scans that cannot be avoided, which would set off the JIT compiler.
_PLAN_ONCE = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"

# Without these, a server that vanishes without a word would hang a call for many minutes.
_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
_SESSION_SETTINGS = b"""
    SELECT name, current_setting(name) FROM pg_settings
    WHERE source = 'session' AND name NOT LIKE 'transaction%'
    UNION ALL SELECT 'role', current_setting('role') WHERE current_setting('role') <> 'none'"""


class OwnPool:
    """Opens connections on demand, in the caller's thread, so that a failure gives its reason."""

    def __init__(self, params: Callable[[], Params], size: int) -> None:
        self._params = params
        self._size = size
        self._closed = False
        self._start_empty()

    def take(self) -> Session:
        if self._pid != os.getpid():
            self._start_empty()
        if self._closed:
            raise StorageError(
                "The Postgres database has been closed. Use it inside its `with` block."
            )
        try:
            self._slots.get(timeout=POOL_WAIT_SECONDS)
        except Empty:
            raise StorageError(
                f"All {self._size} Postgres connections stayed busy for {POOL_WAIT_SECONDS:g} "
                "seconds. Pass a larger psycopg_pool.ConnectionPool."
            ) from None
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return self._connect()
        except BaseException:
            self._slots.put(None)
            raise

    def give_back(self, session: Session) -> None:
        try:
            if session.settle() and not self._closed:
                self._idle.append(session)
            else:
                session.conn.close()
                _close_all(self._idle, self._pid)  # What ended one has likely ended them all.
        finally:
            self._slots.put(None)

    def close(self) -> None:
        self._closed = True
        _close_all(self._idle, self._pid)

    def _connect(self) -> Session:
        conn = psycopg.connect(**{**_TIMEOUTS, **self._params()}, autocommit=True)
        try:
            session, conn.prepare_threshold = Session(conn), None
            if session.is_direct():
                conn.execute(_PLAN_ONCE)
                conn.prepare_threshold = _PREPARE_AFTER
        except BaseException:
            conn.close()
            raise
        return session

    def _start_empty(self) -> None:
        self._idle: list[Session] = []
        self._slots: SimpleQueue[None] = SimpleQueue()  # A semaphore, but in C.
        for _ in range(self._size):
            self._slots.put(None)
        self._pid = os.getpid()
        weakref.finalize(self, _close_all, self._idle, self._pid).atexit = False


class LentPool:
    """Borrows from the user's pool, and returns each connection as it was found."""

    def __init__(self, pool: ConnectionPool[Any]) -> None:
        self._pool = pool
        self._found: dict[Session, tuple[bool, int | None]] = {}
        self._direct: weakref.WeakKeyDictionary[Connection, bool] = weakref.WeakKeyDictionary()

    def take(self) -> Session:
        if self._pool.closed:
            raise StorageError("The Postgres connection pool is closed. Open it first.")
        conn: Connection = self._pool.getconn()
        session, threshold = Session(conn), conn.prepare_threshold
        self._found[session] = conn.autocommit, threshold
        try:
            conn.autocommit, conn.prepare_threshold = True, None
            if conn not in self._direct:
                self._direct[conn] = session.is_direct()
        except BaseException:
            self.give_back(session)
            raise
        if self._direct[conn]:
            conn.prepare_threshold = threshold
        return session

    def give_back(self, session: Session) -> None:
        found = self._found.pop(session)
        if session.settle():
            session.conn.autocommit, session.conn.prepare_threshold = found
        self._pool.putconn(session.conn)

    def close(self) -> None:
        """The pool is its owner's to close."""


def pool_for(source: Any, config: Mapping[str, Any]) -> OwnPool | LentPool:
    if isinstance(source, ConnectionPool):
        return LentPool(source)
    if isinstance(source, AsyncConnectionPool):
        settings = cache(lambda: wait_for(_configured_options(source)))
        return OwnPool(lambda: wait_for(_pool_params(source)) | settings(), source.max_size)
    if isinstance(source, psycopg.Connection | psycopg.AsyncConnection):
        params = source.info.get_parameters() | _session_options(source)
        if source.info.password:
            params["password"] = source.info.password
    elif isinstance(source, str):
        params = _parse(source) | _for_libpq(config.get("kwargs"))
    else:
        raise TypeError(
            f"Expected a URL, or a psycopg connection or pool, got {type(source).__name__}."
        )
    return OwnPool(lambda: params, config.get("max_size") or POOL_SIZE)


def _for_libpq(kwargs: Params | None) -> Params:
    psycopgs_own = {"autocommit", "prepare_threshold", "row_factory", "cursor_factory", "context"}
    return {name: value for name, value in (kwargs or {}).items() if name not in psycopgs_own}


def _parse(url: str) -> Params:
    """libpq quotes what it cannot read, and takes part of an unescaped password for the host."""
    with suppress(psycopg.ProgrammingError, UnicodeError):
        params = conninfo_to_dict(url)
        host, port, dbname = (str(params.get(key, "")) for key in ("host", "port", "dbname"))
        spilled = "://" in url and ("@" in host[1:] or "@" in dbname)
        if not spilled and not port.strip("0123456789,"):
            return params
    raise StorageError(
        "The Postgres URL cannot be read. Write it as postgresql://user:password@host:port/name, "
        "and percent-encode any of @ / % in the password."
    )


def _session_options(conn: psycopg.BaseConnection[Any]) -> Params:
    """What was `SET` on a connection, such as its search_path, as an option for a new one."""
    # Through libpq, because that needs no event loop and opens no transaction.
    status = conn.pgconn.transaction_status
    if status not in (TransactionStatus.IDLE, TransactionStatus.INTRANS):
        raise StorageError("The Postgres connection is closed, busy or in a failed transaction.")
    found = conn.pgconn.exec_(_SESSION_SETTINGS)
    options = [conn.info.options]
    for row in range(found.ntuples):
        setting = b"=".join(found.get_value(row, column) or b"" for column in (0, 1)).decode()
        options.append("-c " + setting.replace("\\", "\\\\").replace(" ", "\\ "))
    return {"options": " ".join(options)} if found.ntuples else {}


async def _pool_params(pool: AsyncConnectionPool[Any]) -> Params:
    """Asked for each new connection, because a pool may hold callables that rotate passwords."""

    async def resolve(value: Any) -> Any:
        value = value() if callable(value) else value
        return await value if inspect.isawaitable(value) else value

    return _parse(await resolve(pool.conninfo)) | _for_libpq(await resolve(pool.kwargs))


async def _configured_options(pool: AsyncConnectionPool[Any]) -> Params:
    if pool._configure is None:
        return {}
    async with await pool.connection_class.connect(**await _pool_params(pool)) as conn:
        await conn.set_autocommit(True)
        await pool._configure(conn)
        return _session_options(conn)


def _close_all(idle: list[Session], pid: int) -> None:
    if pid == os.getpid():  # In a forked child, they are still the parent's.
        with suppress(IndexError):
            while True:
                idle.pop().conn.close()
