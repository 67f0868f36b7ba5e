import sys

import pytest

from stepgraph.loading import LoadError, inspect_graphs, load_graph, load_object
from tests.support.command import write

GRAPH = 'graph = single(lambda state: {"text": TEXT}).compile()\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)
    yield tmp_path
    for name in sys.modules.keys() - before:
        if str(tmp_path) in str(vars(sys.modules[name]).get("__spec__")):
            del sys.modules[name]


def text_of(target):
    return load_graph(target).invoke({})["text"]


def refusal(target):
    with pytest.raises(LoadError) as caught:
        load_graph(target)
    return str(caught.value)


def test_a_file_imports_its_siblings(folder):
    write(folder / "app/wording.py", "TEXT = 'sibling'", "")
    write(folder / "app/desk.py", "from wording import TEXT\n" + GRAPH)
    assert text_of("app/desk.py") == text_of("./app/desk.py:graph") == "sibling"
    assert load_object("app/desk.py:graph") is load_graph("app/desk.py")


@pytest.mark.parametrize("marked", [True, False])
def test_a_package_with_relative_imports(folder, marked):
    for package in ("shop", "shop/flows") if marked else ():
        write(folder / package / "__init__.py", "", "")
    write(folder / "shop/wording.py", "TEXT = 'relative'", "")
    write(folder / "shop/flows/desk.py", "from ..wording import TEXT\n" + GRAPH)
    assert text_of("shop/flows/desk.py") == "relative"
    assert load_graph("shop.flows.desk:graph") is load_graph("shop/flows/desk.py")


def test_files_whose_names_are_taken_or_odd(folder):
    for path in ("one/desk.py", "two/desk.py", "types.py", "my desk-v1.2.py"):
        write(folder / path, f"TEXT = {path!r}\n" + GRAPH)
        assert text_of(path) == path
    assert "stepgraph" not in sys.modules["types"].__name__


@pytest.mark.parametrize("name", ["builder", "make", "amake", "Holder.graph"])
def test_builders_and_factories(folder, name):
    source = """
    builder = single(lambda state: {"text": "made"})
    def make(unused=1): return builder.compile()
    async def amake(): return builder
    class Holder: graph = builder.compile()
    """
    write(folder / "desk.py", source)
    assert text_of(f"desk.py:{name}") == "made"


def test_with_no_name_the_outermost_graph_is_meant(folder):
    source = """
    inner = single(lambda state: {"text": "inner"}).compile()
    builder = single(lambda state: {"text": inner.invoke(state)["text"] + "!"})
    app = alias = builder.compile()
    """
    write(folder / "desk.py", source)
    assert text_of("desk.py") == "inner!"


def test_refusals_say_what_was_found(folder):
    source = """
    first, second = single(print).compile(), single(print).compile()
    def needy(model): ...
    number = 3
    """
    write(folder / "desk.py", source)
    assert "several graphs: first, second" in refusal("desk.py")
    assert "did you mean 'first'" in refusal("desk.py:frist")
    assert "needs model" in refusal("desk.py:needy")
    assert "int, not a stepgraph graph" in refusal("desk.py:number")
    assert "did you mean 'desk.py'" in refusal("dsk.py")
    assert "no file or module" in refusal("no_such_module:graph")
    write(folder / "made.py", "def build(): return single(print).compile()")
    assert "made.py:build" in refusal("made.py")


def test_a_failing_file_shows_only_its_own_frames(folder):
    write(folder / "desk.py", "single(print).add_edge('work', 'nowhere').compile()")
    message = refusal("desk.py")
    assert message.count('File "') == 1
    assert "nowhere" in message


def test_inspecting_runs_no_node(folder):
    source = """
    def work(state): raise SystemExit("a node ran")
    graph = single(work).compile()
    graph.invoke({})
    """
    write(folder / "script.py", source)
    notes = []
    assert list(inspect_graphs("script.py", notes.append)) == ["graph"]
    assert notes[0].startswith("script.py:11 runs a graph")
    write(folder / "other.py", "import script")
    with pytest.raises(LoadError, match="__main__"):
        inspect_graphs("other.py", notes.append)
    write(folder / "desk.py", "TEXT = 'runs again'\n" + GRAPH)
    assert text_of("desk.py") == "runs again"
