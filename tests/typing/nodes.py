"""A node that does not fit its graph, for mypy to read."""

from stepgraph import Runtime
from tests.typing.program import Other, State, builder


def wants_another_context(state: State, runtime: Runtime[Other]) -> None: ...


builder.add_node(wants_another_context)  # type: ignore
