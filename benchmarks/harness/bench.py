"""What the workloads of one suite share: a process for each package, and the databases."""

import itertools
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import NamedTuple

from benchmarks.harness import lane


class UnavailableError(Exception):
    """A workload needs a program that is not installed. The message says what to install."""


class Database(NamedTuple):
    """An argument that reaches each side as the path or URL of an empty database of its own."""

    kind: str
    """memory (which arrives as None), sqlite or postgres."""


class Bench(ExitStack):
    def __init__(self, *, quick, profile=False):
        super().__init__()
        self.quick = quick
        self.profile = profile
        self._lanes = {}
        self._keys = itertools.count()
        self.callback(self.restart)

    @cached_property
    def postgres(self):
        """A throwaway server, with Postgres's own durable settings."""
        from tests.support.postgres import NotInstalledError, PostgresServer

        try:
            return self.enter_context(PostgresServer(durable=True))
        except NotInstalledError as error:
            raise UnavailableError(error) from None

    def restart(self):
        """Give the next workload new processes."""
        while self._lanes:
            self._lanes.popitem()[1].shutdown()

    @contextmanager
    def entered(self, package, program, arguments):
        """A program, built and run once in its package's process."""
        with ExitStack() as stack:
            arguments = {
                name: self._create(value.kind, stack) if isinstance(value, Database) else value
                for name, value in arguments.items()
            }
            entrant = Entrant(self._lane(package), next(self._keys))
            stack.callback(entrant.ask, lane.leave)
            entrant.outcome, entrant.first_seconds = entrant.ask(lane.enter, program, arguments)
            yield entrant

    def _lane(self, package):
        if package not in self._lanes:
            spawn = multiprocessing.get_context("spawn")
            self._lanes[package] = ProcessPoolExecutor(1, spawn, lane.start, (package,))
        return self._lanes[package]

    def _create(self, kind, stack):
        if kind == "sqlite":
            return stack.enter_context(tempfile.TemporaryDirectory()) + "/threads.db"
        if kind == "postgres":
            url = self.postgres.create_database()
            stack.callback(self.postgres.drop_database, url)
            return url
        return None


class Entrant:
    outcome: object
    first_seconds: float

    def __init__(self, process, key):
        self._process = process
        self._key = key

    def ask(self, function, *arguments):
        return self._process.submit(function, self._key, *arguments).result()
