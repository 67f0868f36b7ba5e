"""`invoke`, `stream` and `batch`. Each picks a driver; the machine is the same."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar, Unpack, overload

from stepgraph._current import CURRENT_TASK
from stepgraph.constants import INTERRUPT
from stepgraph.engine import batches, handover
from stepgraph.engine.action import NativeNode
from stepgraph.engine.boundary import typed
from stepgraph.engine.driver import THREADS, Driver, Work, asyncio_driver, complete
from stepgraph.engine.graph import Graph
from stepgraph.engine.launch import execute, prepare
from stepgraph.engine.streams import Listener
from stepgraph.engine.tracebacks import cleaned
from stepgraph.types import All, Command, Durability, GraphOutput, StreamMode, StreamPart
from stepgraph.typing import ContextT, InputT, OutputT, StateT

if TYPE_CHECKING:
    from stepgraph.engine.machine import Run
    from stepgraph.engine.task import Task
    from stepgraph.runtime import RunControl

Config = Mapping[str, Any] | None
Configs = Config | Sequence[Config]
Modes = StreamMode | Sequence[StreamMode]
DictT = TypeVar("DictT", bound=Mapping[str, Any])
C = TypeVar("C")


class Options(TypedDict, Generic[C], total=False):
    """What any call may be given."""

    context: C | Mapping[str, Any] | None
    output_keys: str | Sequence[str] | None
    interrupt_before: All | Sequence[str] | None
    interrupt_after: All | Sequence[str] | None
    durability: Durability | None
    control: RunControl | None
    print_mode: Modes
    debug: bool | None


class Running(Graph, NativeNode, Generic[StateT, ContextT, InputT, OutputT]):
    # fmt: off
    @overload
    def invoke(self: Running[Any, Any, Any, DictT], input: InputT | Command | None, config: Config = None, *, version: Literal["v1"] = ..., **options: Unpack[Options[ContextT]]) -> DictT: ...  # noqa: E501
    @overload
    def invoke(self, input: InputT | Command | None, config: Config = None, *, version: Literal["v2"], **options: Unpack[Options[ContextT]]) -> GraphOutput[OutputT]: ...  # noqa: E501
    @overload
    def invoke(self, input: InputT | Command | None, config: Config = None, *, stream_mode: Modes = ..., subgraphs: bool = ..., version: Literal["v1", "v2"] = ..., **options: Unpack[Options[ContextT]]) -> Any: ...  # noqa: E501
    # fmt: on
    def invoke(
        self,
        input: Any,
        config: Config = None,
        *,
        context: Any = None,
        stream_mode: Modes = "values",
        subgraphs: bool = False,
        version: Any = "v1",
        **options: Any,
    ) -> Any:
        """Run until the graph ends or pauses, and return its output.

        `None` as the input continues a thread, and `Command(resume=...)` answers its question.
        Another `stream_mode` returns that stream as a list.
        """
        if stream_mode != "values":
            options |= {"stream_mode": stream_mode, "subgraphs": subgraphs, "version": version}
            return list(self.stream(input, config, context=context, **options))
        try:
            run = prepare(self, THREADS, config, context, options)
            complete(execute(run, input))
            return _result(run, version)
        except Exception as error:
            failure = cleaned(error)
        raise failure

    # fmt: off
    @overload
    async def ainvoke(self: Running[Any, Any, Any, DictT], input: InputT | Command | None, config: Config = None, *, version: Literal["v1"] = ..., **options: Unpack[Options[ContextT]]) -> DictT: ...  # noqa: E501
    @overload
    async def ainvoke(self, input: InputT | Command | None, config: Config = None, *, version: Literal["v2"], **options: Unpack[Options[ContextT]]) -> GraphOutput[OutputT]: ...  # noqa: E501
    @overload
    async def ainvoke(self, input: InputT | Command | None, config: Config = None, *, stream_mode: Modes = ..., subgraphs: bool = ..., version: Literal["v1", "v2"] = ..., **options: Unpack[Options[ContextT]]) -> Any: ...  # noqa: E501
    # fmt: on
    async def ainvoke(
        self,
        input: Any,
        config: Config = None,
        *,
        context: Any = None,
        stream_mode: Modes = "values",
        subgraphs: bool = False,
        version: Any = "v1",
        **options: Any,
    ) -> Any:
        """`invoke` on the event loop. Sync nodes run on threads."""
        if stream_mode != "values":
            options |= {"stream_mode": stream_mode, "subgraphs": subgraphs, "version": version}
            return [part async for part in self.astream(input, config, context=context, **options)]
        try:
            run = prepare(self, asyncio_driver(), config, context, options)
            await execute(run, input)
            return _result(run, version)
        except Exception as error:
            failure = cleaned(error)
        raise failure

    # fmt: off
    @overload
    def stream(self, input: InputT | Command | None, config: Config = None, *, stream_mode: Modes | None = ..., subgraphs: bool = ..., version: Literal["v2"], **options: Unpack[Options[ContextT]]) -> Iterator[StreamPart[OutputT, StateT]]: ...  # noqa: E501
    @overload
    def stream(self, input: InputT | Command | None, config: Config = None, *, stream_mode: Modes | None = ..., subgraphs: bool = ..., version: Literal["v1"] = ..., **options: Unpack[Options[ContextT]]) -> Iterator[Any]: ...  # noqa: E501
    # fmt: on
    def stream(
        self,
        input: Any,
        config: Config = None,
        *,
        stream_mode: Modes | None = None,
        subgraphs: bool = False,
        version: Any = "v1",
        **options: Any,
    ) -> Iterator[Any]:
        """Run step by step, as the result is read. Closing it stops the run."""
        listener = self._listener(stream_mode, subgraphs, version)
        return listener.read(self._streamed(THREADS, listener, input, config, options))

    # fmt: off
    @overload
    def astream(self, input: InputT | Command | None, config: Config = None, *, stream_mode: Modes | None = ..., subgraphs: bool = ..., version: Literal["v2"], **options: Unpack[Options[ContextT]]) -> AsyncIterator[StreamPart[OutputT, StateT]]: ...  # noqa: E501
    @overload
    def astream(self, input: InputT | Command | None, config: Config = None, *, stream_mode: Modes | None = ..., subgraphs: bool = ..., version: Literal["v1"] = ..., **options: Unpack[Options[ContextT]]) -> AsyncIterator[Any]: ...  # noqa: E501
    # fmt: on
    def astream(
        self,
        input: Any,
        config: Config = None,
        *,
        stream_mode: Modes | None = None,
        subgraphs: bool = False,
        version: Any = "v1",
        **options: Any,
    ) -> AsyncIterator[Any]:
        """`stream` on the event loop."""
        listener = self._listener(stream_mode, subgraphs, version)
        return listener.aread(self._streamed(asyncio_driver(), listener, input, config, options))

    def _listener(self, modes: Modes | None, subgraphs: bool, version: str) -> Listener:
        # Inside a node, a stream stands in for `invoke`, and so gives values.
        default = "values" if CURRENT_TASK.get() else self.stream_mode
        return Listener(
            modes or default, subgraphs=subgraphs, version=version, eager=self.stream_eager
        )

    def _streamed(
        self, driver: Driver, listener: Listener, input: Any, config: Config, options: Any
    ) -> Callable[[], Work[None]]:
        context = options.pop("context", None)
        return lambda: execute(prepare(self, driver, config, context, options, listener), input)

    # fmt: off
    @overload
    def batch(self: Running[Any, Any, Any, DictT], inputs: Sequence[InputT | Command | None], config: Configs = None, *, return_exceptions: Literal[False] = ..., **options: Unpack[Options[ContextT]]) -> list[DictT]: ...  # noqa: E501
    @overload
    def batch(self, inputs: Sequence[InputT | Command | None], config: Configs = None, *, return_exceptions: bool = ..., version: Literal["v1", "v2"] = ..., **options: Unpack[Options[ContextT]]) -> list[Any]: ...  # noqa: E501
    # fmt: on
    def batch(
        self,
        inputs: Sequence[InputT | Command | None],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[Any]:
        """`invoke` on each input, side by side. `config` is one for all, or one for each."""

        async def one(input: Any, config: Config) -> Any:
            return self.invoke(input, config, **options)

        return complete(batches.gather(self, THREADS, one, inputs, config, return_exceptions))

    # fmt: off
    @overload
    async def abatch(self: Running[Any, Any, Any, DictT], inputs: Sequence[InputT | Command | None], config: Configs = None, *, return_exceptions: Literal[False] = ..., **options: Unpack[Options[ContextT]]) -> list[DictT]: ...  # noqa: E501
    @overload
    async def abatch(self, inputs: Sequence[InputT | Command | None], config: Configs = None, *, return_exceptions: bool = ..., version: Literal["v1", "v2"] = ..., **options: Unpack[Options[ContextT]]) -> list[Any]: ...  # noqa: E501
    # fmt: on
    async def abatch(
        self,
        inputs: Sequence[InputT | Command | None],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **options: Any,
    ) -> list[Any]:
        one = partial(self.ainvoke, **options)
        return await batches.gather(self, asyncio_driver(), one, inputs, config, return_exceptions)

    def run_as_node(self, task: Task, input: Any) -> Work[Any]:
        return handover.run_subgraph(self, task, input)


def _result(run: Run, version: str) -> Any:
    output, questions = run.output, run.interrupts
    if version == "v2":
        if run.output_keys is None:
            output = typed(run.plan.output.schema, run.state, output)
        return GraphOutput(output, questions or ())
    if version != "v1":
        raise ValueError(f"Unsupported version {version!r}. Use 'v1' or 'v2'.")
    if questions:
        shown = output if isinstance(output, dict) and not run.state.wrap else {}
        return {**shown, INTERRUPT: list(questions)}
    return output
