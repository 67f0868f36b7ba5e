"""Small graphs, and one way to call a graph through either driver."""

import asyncio
import operator
from typing import Annotated, TypedDict

from stepgraph import START, StateGraph


class Trail(TypedDict):
    trail: Annotated[list, operator.add]


class Count(TypedDict):
    n: int


def mark(label):
    return lambda state: {"trail": [label]}


def line(schema=Trail, *, context_schema=None, **nodes):
    """A builder that runs its nodes one after another."""
    builder = StateGraph(schema, context_schema).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes)))


def fan(schema=Trail, **nodes):
    """A builder that runs all its nodes in the first step."""
    builder = StateGraph(schema)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def thread(name="main"):
    return {"configurable": {"thread_id": name}}


class Sync:
    @staticmethod
    def invoke(graph, *args, **options):
        return graph.invoke(*args, **options)

    @staticmethod
    def stream(graph, *args, **options):
        return list(graph.stream(*args, **options))

    @staticmethod
    def batch(graph, *args, **options):
        return graph.batch(*args, **options)


class Async:
    @staticmethod
    def invoke(graph, *args, **options):
        return asyncio.run(graph.ainvoke(*args, **options))

    @staticmethod
    def stream(graph, *args, **options):
        async def read():
            return [part async for part in graph.astream(*args, **options)]

        return asyncio.run(read())

    @staticmethod
    def batch(graph, *args, **options):
        return asyncio.run(graph.abatch(*args, **options))
