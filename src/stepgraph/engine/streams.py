"""The reading end of a stream. The reader drives the machine, so a stream is lazy.

When the machine has events to hand over, it awaits `Listener.deliver`, which suspends it all the
way out to the generator that the caller is reading.
"""

from __future__ import annotations

import types
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator, Sequence
from contextlib import suppress
from threading import get_ident
from typing import TYPE_CHECKING, Any, get_args

from stepgraph.constants import INTERRUPT
from stepgraph.engine import tracebacks
from stepgraph.engine.driver import Abandoned, Signal, Work, complete, needs_loop
from stepgraph.types import Interrupt, StreamMode

if TYPE_CHECKING:
    from stepgraph.schema.views import Keys

MODES = frozenset(get_args(StreamMode))
_FROM_INSIDE_NODES = frozenset({"custom", "messages", "tools"})
_DELIVER = object()


class _Delivery:
    __await__: Any = (_DELIVER,).__iter__  # yields once, and needs no frame to do it


_DELIVERY = _Delivery()


class Listener:
    def __init__(
        self,
        modes: str | Sequence[str],
        *,
        subgraphs: bool = False,
        version: str = "v1",
        eager: bool = False,
    ) -> None:
        self.modes = frozenset([modes] if isinstance(modes, str) else modes)
        for mode in self.modes - MODES:
            raise ValueError(f"Unknown stream_mode '{mode}'. Use {', '.join(sorted(MODES))}.")
        if version not in ("v1", "v2"):
            raise ValueError(f"Unsupported version {version!r}. Use 'v1' or 'v2'.")
        self.subgraphs = subgraphs
        self.typed = version == "v2"
        self.names_modes = not isinstance(modes, str)
        self.live = eager or subgraphs or not self.modes.isdisjoint(_FROM_INSIDE_NODES)
        """Whether a node may add events while it runs, and so must not run on this thread."""
        self.queue: deque[Any] = deque()
        self.thread = get_ident()
        self.signal: Signal | None = None
        """Set while the machine is waiting for tasks, which may add events from other threads."""
        self.keys: Keys | None = None
        """All that this reader may see of any graph's state, if that is limited."""
        self.closed = False

    def put(
        self, ns: tuple[str, ...], mode: str, data: Any, interrupts: tuple[Interrupt, ...] = ()
    ) -> None:
        if self.typed:
            data = {"type": mode, "ns": ns, "data": data}
            if mode == "values":
                data["interrupts"] = interrupts
        else:
            if interrupts:
                data = {**(data if type(data) is dict else {}), INTERRUPT: interrupts}
            if self.subgraphs:
                data = (ns, mode, data) if self.names_modes else (ns, data)
            elif self.names_modes:
                data = mode, data
        if not self.closed:
            self.queue.append(data)
        if signal := self.signal:
            signal.set()

    def deliver(self) -> Awaitable[None]:
        return _DELIVERY

    def read(self, start: Callable[[], Work[None]]) -> Iterator[Any]:
        queue, failure = self.queue, None
        try:
            machine = start()
            request = machine.send(None)
            while True:
                try:
                    while queue:
                        yield queue.popleft()
                except BaseException:
                    self.closed = True
                    complete(_abandon(machine))
                    raise
                request = machine.send(None) if request is _DELIVER else machine.throw(needs_loop())
        except StopIteration:
            pass
        except Exception as error:
            failure = tracebacks.cleaned(error)
        while queue and not self.closed:
            yield queue.popleft()
        if failure is not None:
            raise failure

    async def aread(self, start: Callable[[], Work[None]]) -> AsyncIterator[Any]:
        machine, queue, failure, running = start(), self.queue, None, True
        while running:
            try:
                running = await _until_delivery(machine, None)
            except Exception as error:
                failure, running = tracebacks.cleaned(error), False
            try:
                while queue:
                    yield queue.popleft()
            except BaseException:
                self.closed = True
                if running:
                    await _abandon(machine)
                raise
        if failure is not None:
            raise failure


class Printer(Listener):
    """`print_mode`: events go to the terminal as they happen."""

    def put(
        self, ns: tuple[str, ...], mode: str, data: Any, interrupts: tuple[Interrupt, ...] = ()
    ) -> None:
        print(f"[{mode}]{f' [graph={ns}]' if ns else ''} {data}")


async def _abandon(machine: Work[None]) -> None:
    """Let the machine stop its tasks and store its steps."""
    with suppress(Abandoned):
        while await _until_delivery(machine, Abandoned()):
            pass


@types.coroutine
def _until_delivery(machine: Work[None], error: BaseException | None) -> Generator[Any, Any, bool]:
    """Await the machine until it has events (`True`) or has ended (`False`)."""
    while True:
        try:
            request = machine.throw(error) if error else machine.send(None)
        except StopIteration:
            return False
        if request is _DELIVER:
            return True
        try:
            error = yield request
        except BaseException as thrown:
            error = thrown
