"""`install()` and `stepgraph exec`. Each case has its own process, as the alias is for life."""

import subprocess
import sys
import textwrap

from tests.compat.engines import PATTERNS
from tests.support.command import stepgraph, write

INSTALL = "import stepgraph.compat; stepgraph.compat.install()\n"

MISSPELT = """\
import sys
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    count: int

def add(state):
    return {"cuont": 2}

graph = StateGraph(State).add_node(add).add_edge(START, "add").compile()
if __name__ == "__main__":
    print(graph.invoke({"count": 1}), sys.argv[1:])
"""


def python(source, folder=None, preamble=INSTALL):
    command = [sys.executable, "-c", preamble + textwrap.dedent(source)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_stepgraph_installs_nothing_and_a_late_install_refuses():
    source = """
        import stepgraph.compat, langgraph.types
        print(langgraph.types.Send.__module__)
        try:
            stepgraph.compat.install()
        except RuntimeError as error:
            print(error)
    """
    assert python(source, preamble="").startswith("langgraph.types\nLangGraph is already imported")


def test_both_names_give_the_same_objects_and_the_sdk_is_left_alone():
    python("""
        import pickle, langgraph.types, langgraph.graph.message, langgraph_sdk
        import stepgraph.types, stepgraph.graph.message
        from langgraph.checkpoint.memory import *
        from stepgraph.compat.private import ADDITIONS
        from importlib import import_module

        stepgraph.compat.install()
        assert langgraph.graph.StateGraph is stepgraph.StateGraph
        assert InMemorySaver is stepgraph.InMemorySaver
        assert b"langgraph" not in pickle.dumps(langgraph.types.Send("a", 1))
        assert stepgraph.types.__spec__.name == "stepgraph.types"
        assert langgraph_sdk.Auth.__module__.startswith("langgraph_sdk")
        assert not hasattr(stepgraph.graph.message, "_messages_delta_reducer")
        for module, names in ADDITIONS.items():
            for name in names:
                getattr(import_module(module), name)
    """)


def test_it_needs_no_langgraph_on_disk():
    source = """
        import sys
        sys.path[:] = [folder for folder in sys.path if "site-packages" not in folder]
        from langgraph.graph import StateGraph
        print(StateGraph.__module__)
    """
    assert python(source) == "stepgraph.graph.state\n"


def test_a_missing_name_says_so():
    printed = python("""
        import langgraph.errors
        assert not hasattr(langgraph.errors, "NodeInterrupt")
        for statement in [
            "from langgraph.types import Comand",
            "from langgraph.graph import MessageGraph",
            "import langgraph.pregel._algo",
            "from langgraph.checkpoint.redis import RedisSaver",
            "langgraph.errors.NodeInterrupt",
        ]:
            try:
                exec(statement)
            except (ImportError, AttributeError) as error:
                print(error)
    """).splitlines()
    advice = ["did you mean 'Command'", "MessagesState", "private", "other savers", "interrupt()"]
    for line, wanted in zip(printed, advice, strict=True):
        assert line.startswith("stepgraph stands in for langgraph")
        assert wanted in line


def test_a_store_from_another_distribution_is_found(tmp_path):
    store = """
        from langgraph.store.base.batch import AsyncBatchedBaseStore
        class Echo(AsyncBatchedBaseStore):
            async def abatch(self, ops):
                return [op.key for op in ops]
    """
    write(tmp_path / "langgraph/store/echo/__init__.py", "from .aio import Echo", "")
    write(tmp_path / "langgraph/store/echo/aio.py", store, "")
    source = """
        import asyncio
        from langgraph.store.echo import Echo
        async def main():
            store = Echo()
            print(await asyncio.to_thread(store.get, ("a",), "key"))
            try:
                store.get(("a",), "key")
            except asyncio.InvalidStateError:
                print("refused")
        asyncio.run(main())
    """
    assert python(source, tmp_path) == "key\nrefused\n"


def test_parallel_handoffs_of_the_supervisor_package_all_arrive():
    """LangGraph follows only one of them."""
    source = f"""
        import sys
        sys.path.append({str(PATTERNS)!r})
        from langgraph.prebuilt import create_react_agent
        from langgraph_supervisor import create_supervisor
        from scripted import Scripted, call

        team = [create_react_agent(Scripted(replies=[name]), [], name=name) for name in "ab"]
        model = Scripted(replies=[call("transfer_to_a") + call("transfer_to_b"), "both"])
        result = create_supervisor(team, model=model).compile().invoke({{"messages": "go"}})
        print([m.text for m in result["messages"] if m.text in ("a", "b", "both")])
    """
    assert python(source) == "['a', 'b', 'both']\n"


def test_exec_runs_with_checks_on_and_shows_only_the_programs_frames(tmp_path):
    write(tmp_path / "app.py", MISSPELT, "")
    done = stepgraph(tmp_path, "exec", "app.py")
    assert done.returncode == 1
    assert "[unknown-key]" in done.stderr
    assert done.stderr.splitlines()[1].startswith('  File "app.py"')


def test_exec_waives_rules_and_leaves_the_rest_to_the_program(tmp_path):
    write(tmp_path / "app.py", MISSPELT, "")
    script = stepgraph(tmp_path, "exec", "--allow", "unknown-key", "app.py", "--allow", "-m")
    assert script.stdout == "{'count': 1} ['--allow', '-m']\n"
    module = stepgraph(tmp_path, "exec", "--allow", "all", "-m", "app", "--help")
    assert module.stdout == "{'count': 1} ['--help']\n"


def test_exec_keeps_the_exit_status_and_finds_the_scripts_neighbours(tmp_path):
    write(tmp_path / "src/status.py", "STATUS = 7", "")
    write(tmp_path / "src/app.py", "import status; raise SystemExit(status.STATUS)", "")
    assert stepgraph(tmp_path, "exec", "src/app.py").returncode == 7


def test_exec_names_what_it_cannot_use(tmp_path):
    for arguments, message in [
        (["absent.py"], "There is no script absent.py"),
        (["-m", "absent.main"], "There is no module absent.main"),
        (["--allow", "dead-ends", "absent.py"], "did you mean 'dead-end'"),
    ]:
        done = stepgraph(tmp_path, "exec", *arguments)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_spawned_process_has_the_alias_and_its_waivers(tmp_path):
    write(tmp_path / "app.py", MISSPELT, "")
    source = """
        import multiprocessing
        from app import graph
        def work():
            print(type(graph).__module__, graph.invoke({"count": 1}))
        if __name__ == "__main__":
            multiprocessing.get_context("spawn").Process(target=work).start()
    """
    write(tmp_path / "main.py", source, "")
    done = stepgraph(tmp_path, "exec", "--allow", "unknown-key", "main.py")
    assert done.stdout == "stepgraph.graph.state {'count': 1}\n", done.stderr


def test_check_and_run_accept_a_file_that_imports_langgraph(tmp_path):
    write(tmp_path / "app.py", MISSPELT, "")
    checked = stepgraph(tmp_path, "check", "app.py")
    assert checked.returncode == 1
    assert "app.py:9: [unknown-key]" in checked.stdout
    write(tmp_path / "app.py", MISSPELT.replace("cuont", "count"), "")
    assert '"count": 2' in stepgraph(tmp_path, "run", "app.py", "--input", '{"count": 1}').stdout
