"""Group commit: the writes that arrive during one transaction share the next.

A job is a function of a transaction. It may be run twice, so it must change nothing else.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeVar

from stepgraph._db import Database, Transaction

T = TypeVar("T")

_Outcome = tuple[Any, Exception | None]


class _Job(NamedTuple):
    work: Callable[[Transaction], Any]
    done: asyncio.Future[Any] | Future[Any]


class Writer:
    def __init__(self, db: Database) -> None:
        # Postgres groups commits itself, and there a shared transaction would invite deadlock.
        threads, self._group_size = (1, 200) if db.dialect == "sqlite" else (6, 1)
        self._db = db
        self._loop = asyncio.get_running_loop()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._threads = [
            threading.Thread(target=self._serve, name="stepgraph-writer", daemon=True)
            for _ in range(threads)
        ]
        for thread in self._threads:
            thread.start()

    def write(self, work: Callable[[Transaction], T]) -> asyncio.Future[T]:
        """Done once `work` is on disk."""
        done: asyncio.Future[T] = self._loop.create_future()
        self._jobs.put(_Job(work, done))
        return done

    def write_blocking(self, work: Callable[[Transaction], T]) -> T:
        done: Future[T] = Future()
        self._jobs.put(_Job(work, done))
        return done.result()

    def close(self) -> None:
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while first := self._jobs.get():
            group = [first]
            with suppress(Empty):
                while len(group) < self._group_size:
                    if (job := self._jobs.get_nowait()) is None:
                        self._jobs.put(None)
                        break
                    group.append(job)
            self._report(group, self._commit(group))

    def _commit(self, group: list[_Job]) -> list[_Outcome]:
        try:
            with self._db.transaction() as tx:
                return [(job.work(tx), None) for job in group]
        except Exception as error:
            if len(group) == 1:
                return [(None, error)]
        half = len(group) // 2  # so that one job's failure is its own
        return self._commit(group[:half]) + self._commit(group[half:])

    def _report(self, group: list[_Job], outcomes: list[_Outcome]) -> None:
        on_loop = []
        for job, outcome in zip(group, outcomes, strict=True):
            if isinstance(job.done, Future):
                _settle([(job, outcome)])
            else:
                on_loop.append((job, outcome))
        if on_loop:
            self._loop.call_soon_threadsafe(_settle, on_loop)


def _settle(finished: list[tuple[_Job, _Outcome]]) -> None:
    for job, (result, error) in finished:
        if job.done.cancelled():
            continue
        if error is None:
            job.done.set_result(result)
        else:
            job.done.set_exception(error)
