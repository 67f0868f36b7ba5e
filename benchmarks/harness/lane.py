"""The inside of a process that runs programs on one package.

Each package has a process of its own, so that neither pays for the other's imports or garbage.
"""

import gc
import pkgutil
import re
import sys
from contextlib import ExitStack
from functools import cache
from importlib.machinery import FileFinder, SourceFileLoader
from inspect import isawaitable
from time import perf_counter

from benchmarks import programs

_entrants = {}


def for_langgraph(source):
    source = re.sub(r"\b(from|import) stepgraph\.agents\b", r"\1 langchain.agents", source)
    return re.sub(r"\b(from|import) stepgraph\b", r"\1 langgraph", source)


class _LangGraphLoader(SourceFileLoader):
    def get_code(self, fullname):
        return self.source_to_code(for_langgraph(self.get_source(fullname)), self.path)


def start(package):
    if package == "langgraph":
        [folder] = programs.__path__
        sys.path_importer_cache[folder] = FileFinder(folder, (_LangGraphLoader, [".py"]))


def enter(key, program, arguments):
    """Build a program and run it once. Returns what it gave, and the seconds that it took."""
    entrant = _entrants[key] = _Entrant()
    entrant.build(pkgutil.resolve_name(f"{programs.__name__}.{program}")(**arguments))
    return entrant.first_run()


def time(key, seconds):
    """The mean time of a run, over as many as fill `seconds`."""
    return _entrants[key].time(seconds)


def profile(key):
    import cProfile
    import pstats

    with cProfile.Profile() as profiler:
        _entrants[key].time(1)
    pstats.Stats(profiler).strip_dirs().sort_stats("tottime").print_stats(25)
    sys.stdout.flush()


def leave(key):
    if entrant := _entrants.pop(key, None):
        entrant.resources.close()
    del entrant
    gc.collect()


class _Entrant:
    def __init__(self):
        self.resources = ExitStack()

    def build(self, made):
        if hasattr(made, "__aenter__"):
            self._run = _wait(made.__aenter__())
            self.resources.callback(lambda: _wait(made.__aexit__(None, None, None)))
        elif hasattr(made, "__enter__"):
            self._run = self.resources.enter_context(made)
        else:
            self._run = made

    def first_run(self):
        started = perf_counter()
        outcome = self._run()
        self._awaited = isawaitable(outcome)
        return _wait(outcome) if self._awaited else outcome, perf_counter() - started

    def time(self, seconds):
        repeating = self._repeat(seconds)
        return _wait(repeating) if self._awaited else without_a_loop(repeating)

    async def _repeat(self, seconds):
        run, awaited = self._run, self._awaited
        runs, taken, started = 0, 0, perf_counter()
        while taken < seconds:
            await run() if awaited else run()
            runs += 1
            taken = perf_counter() - started
        return taken / runs


def without_a_loop(coroutine):
    """The result of a coroutine that never waits, so that one text can serve sync and async."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise RuntimeError("A sync program waited for an event loop.")


def _wait(awaitable):
    return _loop().run_until_complete(awaitable)


@cache
def _loop():
    import asyncio

    return asyncio.new_event_loop()
