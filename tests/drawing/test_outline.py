"""The nodes and edges of `get_graph()`, and its Mermaid."""

from typing import Literal

import pytest
from langchain_core.runnables.graph import CurveStyle, Edge, NodeStyles

import stepgraph.graph
from stepgraph.drawing import UNKNOWN
from stepgraph.graph import END, START
from stepgraph.types import Command
from tests.support.shapes import State, build, idle


def exits(builder, node="a"):
    edges = builder.compile().get_graph().edges
    return {edge.target: edge.data for edge in edges if edge.source == node}


def declared_in_full(library):
    def graph():
        return library.StateGraph(State)

    inner = graph().add_sequence([("p", idle), ("q", idle)]).add_edge(START, "p").compile()
    builder = graph().add_node("a b", idle, metadata={"k": 1}).add_node("sub", inner)
    builder.add_node("c", idle, destinations={"z": "on"}).add_node("z", idle, defer=True)
    builder.add_edge(START, "a b").add_edge("sub", "z")
    builder.add_conditional_edges("a b", lambda s: s["kind"], {"yes": "sub", "c": "c", 0: END})
    return builder.compile(interrupt_before=["c"])


@pytest.mark.parametrize("xray", [False, True])
def test_a_declared_graph_is_drawn_as_langgraph_draws_it(xray):
    import langgraph.graph

    ours, theirs = (
        declared_in_full(m).get_graph(xray=xray) for m in (stepgraph.graph, langgraph.graph)
    )
    assert ours.edges == theirs.edges
    assert list(ours.nodes) == list(theirs.nodes)
    assert ours.to_json()["edges"] == theirs.to_json()["edges"]
    assert (ours.first_node().id, ours.last_node().id) == (START, END)
    options = {
        "curve_style": CurveStyle.BASIS,
        "node_colors": NodeStyles(first="fill:#fff"),
        "frontmatter_config": {"title": "desk", "config": {"theme": "neutral"}},
    }
    assert ours.draw_mermaid(**options) == theirs.draw_mermaid(**options)


def test_implied_edges_to_end_come_last():
    assert build("z>a").compile().get_graph().edges == [
        Edge(START, "z"),
        Edge("z", "a"),
        Edge("a", END),
    ]


def test_gotos_and_routers_are_read_from_source():
    def node(state):
        return Command(goto="b" if state["kind"] else "c")

    graph = build(a=node, b=idle, c=idle).add_conditional_edges("b", lambda s: "c" if s else END)
    assert graph.compile().get_graph().edges == [
        Edge(START, "a"),
        Edge("a", "b", None, True),
        Edge("a", "c", None, True),
        Edge("b", END, None, True),
        Edge("b", "c", None, True),
        Edge("c", END),
    ]


@pytest.mark.parametrize(
    "node", [lambda state: Command(goto=state["kind"]), lambda state: state["agent"](state)]
)
def test_an_unknown_target_is_never_drawn_as_end(node):
    assert exits(build(a=node, b=idle)) == {UNKNOWN: None}


def test_an_unknown_router_and_a_dead_end():
    builder = build(a=idle, b=idle).add_conditional_edges("a", lambda state: state["kind"])
    assert exits(builder) == {UNKNOWN: None}
    assert exits(build(a=lambda state: Command(goto="wran"))) == {UNKNOWN: "wran"}


def test_a_declaration_settles_a_computed_goto():
    def node(state) -> Command[Literal["b"]]:
        return Command(goto=state["kind"])

    assert exits(build(a=node, b=idle)) == {"b": None}


def test_a_branch_with_no_goto_ends():
    builder = build(a=lambda state: Command(goto="b") if state["kind"] else {}, b=idle)
    assert exits(builder) == {"b": None, END: None}


def test_parent_commands_and_error_handlers_are_edges():
    inner = build(x=lambda state: Command(graph=Command.PARENT, goto="b")).compile()
    assert exits(build(a=inner, b=idle)) == {"b": None}
    handled = (idle, {"error_handler": lambda state: Command(goto="b")})
    assert exits(build(a=handled, b=idle)) == {"b": "on error", END: None}


def test_xray_depth_and_a_graph_that_calls_itself():
    middle = build(m=build("p>q").compile()).compile()
    graph = build(a=lambda state: middle.invoke(state)).compile()
    assert "a:m" in graph.get_graph(xray=1).nodes
    assert {"a:m:p", "a:m:q"} <= graph.get_graph(xray=True).nodes.keys()
    recursive = build("a>END", a=lambda state: recursive.invoke(state)).compile()
    assert list(recursive.get_graph(xray=True).nodes) == [START, "a", END]


def test_names_and_labels_stay_text_in_mermaid():
    name = '<b>"x"</b> (1) [2] `3` --> %%4;\n'
    builder = build("START>end").add_node(name, idle)
    builder.add_conditional_edges("end", lambda state: state["kind"], {name + "!": name})
    lines = builder.compile().get_graph().draw_mermaid(with_styles=False).splitlines()
    assert len(lines) == 6
    assert not any(mark in "".join(lines) for mark in ("<b>", '"', "`", "%%", "[", "\tend"))


def test_editing_a_drawing():
    drawing = build("a>b").compile().get_graph()
    drawing.trim_first_node()
    drawing.trim_last_node()
    drawing.add_edge(drawing.last_node(), drawing.add_node(None, "c"), "then")
    assert drawing.edges == [Edge("a", "b"), Edge("b", "c", "then")]
