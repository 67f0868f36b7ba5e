import asyncio

from deepagents import create_deep_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from scripted import Scripted, call, show

THREAD = {"configurable": {"thread_id": "1"}}


def agent():
    helper = Scripted(replies=[call("write_file", file_path="/b.txt", content="two"), "Wrote b"])
    replies = [
        call("write_file", file_path="/a.txt", content="one"),
        call("task", description="Write b", subagent_type="scribe"),
        call("edit_file", file_path="/a.txt", old_string="one", new_string="three"),
        call("read_file", file_path="/a.txt") + call("ls", path="/"),
        "Done",
    ]
    scribe = {"name": "scribe", "description": "Writes", "system_prompt": "Write", "model": helper}
    return create_deep_agent(
        Scripted(replies=replies),
        subagents=[scribe],
        interrupt_on={"edit_file": True},
        checkpointer=InMemorySaver(),
    )


for invoke in (agent().invoke, lambda *args, graph=agent(): asyncio.run(graph.ainvoke(*args))):  # noqa: B008
    paused = invoke({"messages": "Write two files"}, THREAD)
    print(paused["__interrupt__"][0].value["action_requests"][0]["name"])
    result = invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    show(result["messages"])
    print({path: file["content"] for path, file in result["files"].items()})
