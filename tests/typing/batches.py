"""Batches, for mypy to read."""

from typing import assert_type

from tests.typing.program import Answer, Other, context, graph


async def batches() -> None:
    assert_type(graph.batch([{"question": "?"}], context=context), list[Answer])
    assert_type(await graph.abatch([{"question": "?"}], context=context), list[Answer])
    graph.batch([{"question": "?"}], context=Other("red"))  # type: ignore
