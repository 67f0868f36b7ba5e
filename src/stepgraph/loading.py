"""Finding the graph that `FILE[:NAME]` or `MODULE[:NAME]` names."""

from __future__ import annotations

import importlib
import inspect
import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ContextDecorator, ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from stepgraph import rules
from stepgraph._importing import import_file, langgraph_aliased, search
from stepgraph.checks.graphs import is_compiled, is_graph, spec_of
from stepgraph.engine.machine import Run

_BUILDS_A_GRAPH = {"StateGraph", "compile", "create_agent", "create_react_agent"}
_OUR_FOLDER = f"{Path(__file__).parent}{os.sep}"

Names = Mapping[str, Any]


class LoadError(Exception):
    """A target could not be loaded. The message is complete: show it without a traceback."""


def load_graph(target: str) -> Any:
    """The compiled graph that `target` names. A builder is compiled and a factory is called.

    With no name, the file must hold one graph, apart from that graph's subgraphs.
    """
    source, name = _split(target)
    graph = only_graph(target, _graphs(source, name, _import(source)))
    with _users_code(f"Compiling {target}"):
        return graph if is_compiled(graph) else graph.compile()


def load_object(target: str) -> Any:
    """Whatever `FILE:NAME` or `MODULE:NAME` names, as it is."""
    source, name = _split(target)
    if name is None:
        raise LoadError(f"'{target}' needs a name, as in {target}:NAME.")
    return _named(source, name, _import(source))


def load_value(target: str, stack: ExitStack) -> Any:
    """What `target` names, called if it is a function, and entered if that makes a manager."""
    found = load_object(target)
    with _users_code(f"Calling {target}"):
        if callable(found):
            found = _awaited(found())
        # Only `@contextmanager`: a client often has an `__enter__` of its own.
        is_managed = isinstance(found, ContextDecorator)
        return stack.enter_context(found) if is_managed else found


def inspect_graphs(target: str, note: Callable[[str], None]) -> dict[str, Any]:
    """The graphs and builders that `target` names, however faulty, to look at and not to run.

    No node runs: a script is stopped where it would run a graph, and `note` is told.
    """
    source, name = _split(target)
    with _without_running():
        try:
            names = _import(source)
        except _Stopped as stopped:
            names = stopped.names_so_far(source)
            note(f"{stopped.place()} runs a graph on import, so nothing after it was loaded.")
            if name is None and not _outermost(names):
                return {stopped.graph.name: stopped.graph}
        try:
            return _graphs(source, name, names)
        except _Stopped as stopped:
            return {name or stopped.graph.name: stopped.graph}


class _Stopped(BaseException):
    def __init__(self, graph: Any) -> None:
        self.graph = graph

    def _module_frames(self) -> list[tuple[FrameType, int]]:
        frames = traceback.walk_tb(self.__traceback__)
        return [(frame, line) for frame, line in frames if frame.f_code.co_name == "<module>"]

    def place(self) -> str:
        frame, line = self._module_frames()[-1]
        return f"{os.path.relpath(frame.f_code.co_filename)}:{line}"

    def names_so_far(self, source: str) -> Names:
        frame, _ = self._module_frames()[-1]
        wanted = (Path(source).resolve(), source)
        if Path(frame.f_code.co_filename) in wanted or frame.f_globals["__name__"] in wanted:
            return frame.f_globals
        raise LoadError(
            f"{self.place()} runs a graph while {source} imports it. Move that call under "
            '`if __name__ == "__main__":`.'
        )


@contextmanager
def _without_running() -> Iterator[None]:
    """Let faulty graphs compile, and stop any run. Swapping a method costs other runs nothing."""

    def stop(run: Run, graph: Any, *rest: Any, **named: Any) -> None:
        raise _Stopped(graph)

    start, token = Run.__init__, rules.COMPILE_CHECKS.set(False)
    Run.__init__ = stop  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        Run.__init__ = start  # type: ignore[method-assign]
        rules.COMPILE_CHECKS.reset(token)


def only_graph(target: str, graphs: Names) -> Any:
    first, *others = graphs
    if others:
        raise LoadError(
            f"{target} holds several graphs: {', '.join(graphs)}. Name one, as in {target}:{first}."
        )
    return graphs[first]


def describe_error(error: BaseException) -> str:
    """An exception with the user's frames of its traceback, and none of ours."""
    report = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = report
    while link:
        ours = (_OUR_FOLDER, "<frozen ", str(Path(traceback.__file__).with_name("importlib")))
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(ours)]
        link = link.__cause__ or link.__context__
    return "".join(report.format()).rstrip()


def _split(target: str) -> tuple[str, str | None]:
    source, _, name = target.rpartition(":")
    if source and re.fullmatch(r"[\w.]*", name) and not name.endswith(".py"):
        return source, name or None
    return target, None


@contextmanager
def _users_code(doing: str) -> Iterator[None]:
    try:
        with langgraph_aliased():
            yield
    except LoadError:
        raise
    except (Exception, SystemExit) as error:
        raise LoadError(f"{doing} failed.\n{describe_error(error)}") from error


def _import(source: str) -> Names:
    path = Path(source).expanduser()
    if path.suffix == ".ipynb":
        raise LoadError(f"{source} is a notebook. Call graph.check() or show the graph in it.")
    if path.suffix == ".json" and path.is_file():
        raise LoadError(
            f"{source} is not Python. Name the file that builds the graph, or serve a config with "
            f"`stepgraph serve --config {source}`."
        )
    if path.is_dir() and (path / "__init__.py").exists():
        path /= "__init__.py"
    elif path.is_dir():
        raise LoadError(f"{source} is a folder. Name the Python file that builds the graph.")
    is_module = path.suffix != ".py" and all(map(str.isidentifier, source.split(".")))
    if not (path.is_file() or is_module):
        near = (str(file) for file in path.parent.glob("*.py"))
        raise LoadError(f"There is no file {source}{rules.did_you_mean(source, near)}.")
    with _users_code(f"Importing {source}"):
        return vars(import_file(path) if path.is_file() else _import_module(source))


def _import_module(name: str) -> Any:
    search(Path.cwd(), first=True)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise LoadError(f"There is no file or module {name}.") from None
        raise


def _named(source: str, name: str, names: Names) -> Any:
    first, *attributes = name.split(".")
    if first not in names:
        hint = rules.did_you_mean(first, names)
        raise LoadError(f"{source} has no '{first}'{hint}. {_contents(source, names)}")
    found = names[first]
    with _users_code(f"Reading {source}:{name}"):
        for attribute in attributes:
            found = getattr(found, attribute)
    return found


def _graphs(source: str, name: str | None, names: Names) -> dict[str, Any]:
    if name:
        return {name: _as_graph(f"{source}:{name}", _named(source, name, names))}
    if graphs := _outermost(names):
        return graphs
    raise LoadError(f"{source} has no graph at its top level. {_contents(source, names)}")


def _as_graph(target: str, found: Any) -> Any:
    verb = "is"
    if not is_graph(found) and callable(found):
        if needed := _required_parameters(found):
            raise LoadError(
                f"{target} is a function that needs {', '.join(needed)}. Name a graph, a builder "
                "or a function that makes one from no arguments."
            )
        with _users_code(f"Calling {target}"):
            found, verb = _awaited(found()), "returns"
    if is_graph(found):
        return found
    kind = type(found)
    raise LoadError(f"{target} {verb} a {kind.__module__}.{kind.__name__}, not a stepgraph graph.")


def _awaited(result: Any) -> Any:
    if not inspect.iscoroutine(result):
        return result
    import asyncio
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    with ThreadPoolExecutor(1) as pool:  # the caller's thread may already run a loop
        return pool.submit(copy_context().run, asyncio.run, result).result()


def _required_parameters(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    rest = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [p.name for p in parameters if p.default is p.empty and p.kind not in rest]


def _outermost(names: Names) -> dict[str, Any]:
    """The graphs among `names`, less builders that were compiled, aliases and subgraphs."""
    graphs = {name: value for name, value in names.items() if is_graph(value)}
    compiled = [graph for graph in graphs.values() if is_compiled(graph)]
    inner = [sub for graph in compiled for _, sub in graph.get_subgraphs(recurse=True)]
    inner += [n.action.target for graph in graphs.values() for n in spec_of(graph).nodes.values()]
    covered = {id(graph) for graph in inner}
    covered |= {id(graph.builder) for graph in (*compiled, *inner) if is_compiled(graph)}
    found = {}
    for name, graph in graphs.items():
        if id(graph) not in covered:
            covered.add(id(graph))
            found[name] = graph
    return found or graphs


def _contents(source: str, names: Names) -> str:
    if graphs := _outermost(names):
        return f"Its graphs are: {', '.join(graphs)}."
    factories = [
        name
        for name, value in names.items()
        if inspect.isfunction(value)
        and value.__globals__ is names
        and _BUILDS_A_GRAPH.intersection(value.__code__.co_names)
    ]
    if factories:
        listed = " or ".join(f"{source}:{name}" for name in factories)
        return f"To call a function that builds one, name it: {listed}."
    return "Assign a graph to a variable, outside any function or `if __name__` block."
