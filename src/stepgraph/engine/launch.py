"""A run from end to end: set it up, step it, store what is left, and give its output."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, get_args

from stepgraph._current import CURRENT_TASK
from stepgraph.constants import CONF, START
from stepgraph.engine import configs, hooks, opening, questions
from stepgraph.engine.events import Events
from stepgraph.engine.machine import Run
from stepgraph.engine.relayed import note_output
from stepgraph.engine.slots import Slots
from stepgraph.engine.streams import Printer
from stepgraph.errors import GraphBubbleUp, StorageError
from stepgraph.schema.views import project
from stepgraph.types import Durability

if TYPE_CHECKING:
    from stepgraph.checkpoint.base import BaseCheckpointSaver
    from stepgraph.engine.driver import Driver, Work
    from stepgraph.engine.graph import Graph
    from stepgraph.engine.journal import Journal
    from stepgraph.engine.streams import Listener
    from stepgraph.engine.task import Task
    from stepgraph.runtime import RunControl
    from stepgraph.schema.views import Keys
    from stepgraph.types import All


def prepare(
    graph: Graph,
    driver: Driver,
    config: Mapping[str, Any] | None,
    context: Any = None,
    options: Mapping[str, Any] | None = None,
    listener: Listener | None = None,
) -> Run:
    """The run for one call. `options` are the other keywords of `invoke` and `stream`."""
    caller = (config and config.get(CONF, {}).get(configs.TASK)) or CURRENT_TASK.get()
    if caller and not caller.run.tasks:
        caller = None  # started by a node and left behind: that run is over
    run = Run(graph, driver, configs.for_run(graph.config, config, caller))
    run.store, run.cache, run.listener = graph.store, graph.cache, listener
    printer = None
    if options or graph.interrupt_before_nodes or graph.interrupt_after_nodes or graph.debug:
        printer = _take_options(run, **options or {})
    if caller:
        _inherit(run, caller, config)
    elif graph.checkpointer is True:
        raise RuntimeError("checkpointer=True cannot be used for root graphs: pass a saver.")
    else:
        run.saver = graph.checkpointer or None
    if context is not None or caller or run.plan.context or run.plan.inner_contexts:
        run.context = _admit(run, context, caller)
    if not run.slots and (size := run.config.get("max_concurrency")) is not None:
        run.slots = Slots(size)
    if listener or printer or (caller and caller.run.events):
        run.events = Events.of(run, [each for each in (listener, printer) if each], caller)
    if driver.is_async:
        run.loop = sys.modules["asyncio"].get_running_loop()
    return run


def _take_options(
    run: Run,
    *,
    output_keys: Keys | None = None,
    interrupt_before: All | Sequence[str] | None = None,
    interrupt_after: All | Sequence[str] | None = None,
    durability: Durability | None = None,
    control: RunControl | None = None,
    print_mode: str | Sequence[str] = (),
    debug: bool | None = None,
) -> Printer | None:
    graph, run.control = run.graph, control
    if output_keys is not None:
        run.output_keys = _known_keys(run, output_keys)
    if stops := interrupt_before or graph.interrupt_before_nodes:
        run.break_before = _node_names(run, stops)
    if stops := interrupt_after or graph.interrupt_after_nodes:
        run.break_after = _node_names(run, stops)
    if durability:
        if durability not in get_args(Durability):
            raise ValueError(f"durability must be one of {get_args(Durability)}.")
        run.durability = durability
    if graph.debug if debug is None else debug:
        print_mode = ("updates", "values")
    return Printer(print_mode) if print_mode else None


def _inherit(run: Run, caller: Task, given: Mapping[str, Any] | None) -> None:
    outer, own = caller.run, run.graph.checkpointer
    run.loop = outer.loop
    run.store = outer.store if run.store is None else run.store
    run.cache = outer.cache if run.cache is None else run.cache
    address = given.get(CONF, {}) if given else {}
    # A caller that stores nothing has no thread to share, whatever the id that it was given.
    apart = "thread_id" in address and configs.TASK not in address and not outer.is_stored
    if run.configurable is outer.configurable or (run.thread_id == outer.thread_id and not apart):
        run.parent = caller
        run.control = run.control or outer.control
        # What lasts between calls is named by its place in the node, and not by any task's id.
        counter = caller.owner if own is True else caller
        run.ordinal, counter.children = counter.children, counter.children + 1
        run.saver = None if own is False else outer.saver
    else:  # on a thread of its own, it is nobody's subgraph
        run.saver = outer.saver if own is None or own is True else own or None
    # A sync call on the event loop must not wait for a slot that only the loop can free.
    if run.driver is caller.driver or caller.node.action.blocks:
        run.slots = outer.slots
    run.lender = caller


def _admit(run: Run, context: Any, caller: Task | None) -> Any:
    inherited = context is None and caller is not None
    if inherited and caller:
        context = caller.run.context
    if run.plan.context:
        context = run.plan.context.admit(context, inherited=inherited)
    for inner in run.plan.inner_contexts:
        inner.admit(context, inherited=True)
    return context


def _known_keys(run: Run, keys: Keys) -> Keys:
    for name in [keys] if isinstance(keys, str) else keys:
        if name not in run.state.keys:
            raise ValueError(f"output_keys names '{name}', which is not a key of the state.")
    return keys


def _node_names(run: Run, names: All | Sequence[str]) -> Collection[str]:
    if names == "*":
        return run.plan.nodes
    names = [names] if isinstance(names, str) else names
    for name in names:
        if name not in run.plan.nodes and name != START:
            raise ValueError(f"Interrupt node `{name}` not found.")
    return frozenset(names) - {START}


def execute(run: Run, input: Any) -> Work[None]:
    """Run to the end or to a pause, and leave the result in `run.output`."""
    if run.parent and run.parent.run.journal and not run.trail:
        from stepgraph.engine import ordinals

        ordinals.assign(run, run.parent, input)
    run.tracer = hooks.active.attach(run)
    work = _execute(run, input)
    if run.tracer:
        work = run.tracer.around_run(input, work)
    return _on_behalf_of(run.lender, run, work) if run.lender else work


async def _on_behalf_of(lender: Task, run: Run, work: Work[None]) -> None:
    slots = run.slots if run.slots is lender.run.slots else None
    if slots:
        slots.lend(lender)
    lender.running += (run,)
    try:
        await work
    finally:
        lender.running = _without(run, lender.running) if lender.running[1:] else ()
        if slots:
            await slots.reclaim(lender, run.driver)


def _without(run: Run, runs: Sequence[Run]) -> tuple[Run, ...]:
    return tuple(other for other in runs if other is not run)


async def _execute(run: Run, input: Any) -> None:
    journal = run.journal = await _open(run, run.saver, input) if run.saver else None
    run.observed = bool(journal or run.events or run.trail or run.break_after)
    if run.tracer or run.slots or run.graph.step_timeout or (run.events and run.events.of_nodes):
        run.supervised = True
    try:
        if journal:
            from stepgraph.engine import resuming

            resuming.begin(run, journal, input)
            if run.tracer and run.resumed_at is not None:
                await run.tracer.resumed()
        else:
            opening.begin(run, input)
        if run.events and (waiting := run.events.begun()):
            await waiting
        await run.steps()
    except BaseException as error:
        if journal:
            await _close(run, journal, error)
        raise
    if journal:
        await _close(run, journal, None)
    _conclude(run)


async def _open(run: Run, saver: BaseCheckpointSaver, input: Any) -> Journal | None:
    from stepgraph.engine import threads

    if not run.parent:
        call, args = threads.open_thread, (run, saver, run.durability, input)
        return await run.driver.blocking(call, *args) if saver.blocks else call(*args)
    outer = run.parent.run.journal
    assert outer
    if saver.blocks and (outer.resumed or run.graph.checkpointer is True):
        return await run.driver.blocking(threads.open_subgraph, run, outer)
    return threads.open_subgraph(run, outer)


async def _close(run: Run, journal: Journal, error: BaseException | None) -> None:
    """Store what is left. If that fails, so does the run, unless it had failed already."""
    session = journal.session
    failed = error is not None and not isinstance(error, GraphBubbleUp)
    with suppress(*(StorageError,) if failed else ()):
        try:
            journal.finish(quiet=error is not None and not isinstance(error, Exception))
        finally:
            if run.parent:
                session.busy.discard(journal.log.ns)
                if session.must_flush():
                    await journal.flush(run.driver)
            elif session.saver.blocks:
                await run.driver.uncancelled(session.close)
            else:
                session.close()


def _conclude(run: Run) -> None:
    output, values = run.plan.output, run.values
    if run.interrupts is not None:
        if run.events:
            run.events.paused()
        if run.parent:
            raise questions.raised_in(run.parent, run.interrupts)
        values = run.values_so_far()
    own = project(values, output.keys)
    if output.checked and run.interrupts is None:
        output.check(own)
    keys = run.output_keys or output.keys
    shown = own if run.output_keys is None else project(values, keys)
    run.output = shown if isinstance(keys, str) else shown or None
    if run.lender and not run.trail:
        note_output(run.lender, run.plan, run.output)
