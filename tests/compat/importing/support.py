"""Running one program on both engines, and comparing what each has stored."""

from contextlib import contextmanager
from importlib import import_module

from langchain_core.messages import BaseMessage

from stepgraph.checkpoint.log import ids

_MODULES = ("graph", "types", "func", "channels", "channels.transcript", "prebuilt")


class Engine:
    """The public names of LangGraph or of stepgraph, and a list of the work that was done."""

    def __init__(self, package):
        self.package = package
        self.done = []

    def __getattr__(self, name):
        for module in _MODULES:
            if found := getattr(import_module(f"{self.package}.{module}"), name, None):
                return found
        raise AttributeError(name)


@contextmanager
def langgraph_saver(location, serde=None):
    if location.startswith("postgresql://"):
        from langgraph.checkpoint.postgres import PostgresSaver as Saver
    else:
        from langgraph.checkpoint.sqlite import SqliteSaver as Saver
    with Saver.from_conn_string(location) as saver:
        saver.setup()
        saver.serde = serde or saver.serde
        yield saver


def on(thread_id, **more):
    return {"configurable": {"thread_id": thread_id, **more}}


def plain(value, *, with_ids=True):
    """A value in a form that the two engines' classes share."""
    if isinstance(value, BaseMessage):
        return type(value), value.model_dump(exclude=() if with_ids else {"id"})
    if type(value).__name__ == "Interrupt":
        return plain(value.value), with_ids and value.id, value.response_schema
    if isinstance(value, dict):
        return {key: plain(item, with_ids=with_ids) for key, item in value.items()}
    if type(value) in (list, tuple):
        return [plain(item, with_ids=with_ids) for item in value]
    return value


def seen_in(snapshot, *, with_ids=True):
    """What a snapshot must agree on. An id agrees in the part that tells checkpoints apart."""
    configs = filter(None, (snapshot.config, snapshot.parent_config))
    return {
        "ids": [ids.position_of(config["configurable"]["checkpoint_id"]) for config in configs],
        "values": plain(snapshot.values, with_ids=with_ids),
        "next": sorted(snapshot.next),
        "questions": sorted(plain(snapshot.interrupts), key=lambda question: question[1]),
        "step": snapshot.metadata["step"],
        "source": snapshot.metadata.get("source", "input"),
    }


def history_of(graph, config):
    """Every checkpoint of a thread, each with those of its tasks' subgraphs."""
    history = []
    for snapshot in graph.get_state_history(config):
        tasks = sorted(snapshot.tasks, key=lambda task: task.name)
        inner = [history_of(graph, task.state) for task in tasks if task.state]
        history.append(seen_in(snapshot) | {"subgraphs": inner})
    return history
