"""The text, SVG and PNG drawings."""

import random
import struct
import sys
from itertools import combinations, pairwise
from xml.etree import ElementTree

import pytest
from rich.cells import cell_len

from stepgraph.drawing import Edge, Graph, Node
from stepgraph.drawing.layout.picture import picture_of
from tests.support.shapes import build, idle


def random_drawing(seed):
    rng = random.Random(seed)
    names = [f"n{index}" + "x" * rng.randrange(6) for index in range(rng.randint(2, 9))]
    pairs = {(rng.choice(names), rng.choice(names)): None for _ in range(rng.randint(1, 16))}
    edges = [Edge(*pair, rng.choice([None, None, "label"]), rng.random() < 0.4) for pair in pairs]
    return Graph({name: Node(name, name, None, None) for name in names}, edges)


def covers(box, point, inset=0):
    x, y = point[0] - box.x, point[1] - box.y
    return inset <= x < box.width - inset and inset <= y < box.height - inset


def cells(line):
    for (x, y), (x2, y2) in pairwise(line.points):
        assert x == x2 or y == y2
        for column in range(min(x, x2), max(x, x2) + 1):
            yield from ((column, row) for row in range(min(y, y2), max(y, y2) + 1))


def followed(picture):
    """The edges that a reader finds by following the lines."""

    def box_at(point):
        return next((box.lines[0] for box in picture.boxes if covers(box, point)), None)

    def ends(line):
        if line.arrow:
            return [box_at(line.points[-1])]
        onward = [other for other in picture.lines if other.points[0] == line.points[-1]]
        return [end for other in onward for end in ends(other)]

    starts = [(box_at(line.points[0]), line) for line in picture.lines]
    return {(start, end, line.dashed) for start, line in starts if start for end in ends(line)}


def test_lines_show_just_the_edges_and_never_overlap_by_chance():
    for seed in range(300):
        drawing = random_drawing(seed)
        picture = picture_of(drawing)
        assert followed(picture) == {(e.source, e.target, e.conditional) for e in drawing.edges}
        drawn = [(line, set(cells(line))) for line in picture.lines]
        for line, points in drawn:
            assert all(0 <= x < picture.width and 0 <= y < picture.height for x, y in points), seed
            inner = points - {line.points[0], line.points[-1]}
            assert not any(covers(box, point) for box in picture.boxes for point in inner), seed
        for (one, here), (other, there) in combinations(drawn, 2):
            both = here & there
            if any((x + 1, y) in both or (x, y + 1) in both for x, y in both):
                assert one.points[0] == other.points[0] or one.points[-1] == other.points[-1], seed


def test_text_of_a_loop():
    builder = build("START>agent tools>agent")
    builder.add_conditional_edges("agent", lambda s: s["kind"], {"call": "tools", 0: "__end__"})
    drawing = builder.compile().get_graph()
    text = drawing.draw_text()
    assert (text.count("▼"), text.count("▲")) == (3, 1)
    assert all(word in text for word in ("agent", "tools", "call"))
    assert drawing.draw_ascii().isascii()


def test_a_drawing_wider_than_the_terminal_becomes_a_list():
    drawing = build(" ".join(f"a>worker{index}" for index in range(30))).compile().get_graph()
    assert "a\n  ──▶ worker0\n" in drawing.draw_text(width=80)


def test_names_stay_text():
    names = ['<script>alert("x")</script>&', "\x1b[31mred\n", "請求書"]
    builder = build(a=idle).add_sequence([(name, idle) for name in names]).add_edge("a", names[0])
    drawing = builder.compile().get_graph()
    texts = [e.text for e in ElementTree.fromstring(drawing.draw_svg()).iter() if "text" in e.tag]
    assert {names[0], "\\x1b[31mred\\n", names[2]} <= set(texts)
    lines = drawing.draw_text().splitlines()
    assert "\x1b" not in "".join(lines)
    row = next(index for index, line in enumerate(lines) if names[2] in line)
    assert cell_len(lines[row]) == cell_len(lines[row - 1])


def test_subgraphs_are_boxes_around_their_nodes():
    graph = build("a>sub sub>z", sub=build("p>q", q=build("deep>END").compile()).compile())
    picture = picture_of(graph.compile().get_graph(xray=True))
    names = [[box.lines[0] for box in part.boxes] for part, _, _ in picture.with_insides()]
    shown = [{name for name in level if not name.startswith("__")} for level in names]
    assert shown == [{"a", "sub", "z"}, {"p", "q"}, {"deep"}]


def test_a_long_graph_whose_nodes_may_all_end_stays_small():
    edges = " ".join(f"n{index}>n{index + 1} n{index}>END" for index in range(1500))
    assert len(picture_of(build(edges).compile().get_graph()).lines) < 5 * 1500


def test_png(tmp_path):
    path = tmp_path / "graph.png"
    data = build("a>b").compile().get_graph().draw_mermaid_png(output_file_path=path, max_retries=5)
    assert data == path.read_bytes()
    width, height = struct.unpack(">II", data[16:24])
    assert data.startswith(b"\x89PNG")
    assert 100 < width < height


def test_png_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    with pytest.raises(ImportError, match=r"stepgraph\[png\]"):
        build("a>b").compile().get_graph().draw_mermaid_png()
