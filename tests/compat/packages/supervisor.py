import asyncio

from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import create_react_agent
from langgraph.types import Command, interrupt
from langgraph_supervisor import create_supervisor
from langgraph_supervisor.handoff import create_forward_message_tool
from pydantic import BaseModel
from scripted import Scripted, call, show

ASK = {"messages": [{"role": "user", "content": "Headcount, doubled?"}]}
THREAD = {"configurable": {"thread_id": "1"}}


def double(n: int) -> int:
    """Double a number, with permission."""
    return n * interrupt("By how much?")


class Count(BaseModel):
    people: int


def team(replies, **options):
    maths = create_react_agent(Scripted(replies=[call("double", n=4), "8"]), [double], name="maths")
    research = create_agent(
        Scripted(replies=[call("Count", people=4)]),
        name="research",
        response_format=ToolStrategy(Count),
    )
    writer = create_agent(Scripted(replies=["Four people"]), name="writer")
    builder = create_supervisor(
        [maths, research, writer], model=Scripted(replies=replies), **options
    )
    return builder.compile(checkpointer=InMemorySaver())


for mode in ("last_message", "full_history"):
    print("#", mode)
    app = team([call("transfer_to_research"), call("transfer_to_maths"), "Eight"], output_mode=mode)
    print(app.invoke(ASK, THREAD)["__interrupt__"][0].value)
    show(app.invoke(Command(resume=2), THREAD)["messages"])

print("# forwarded, async")
app = team(
    [call("transfer_to_writer"), call("forward_message", from_agent="writer")],
    tools=[create_forward_message_tool()],
)
show(asyncio.run(app.ainvoke(ASK, THREAD))["messages"])
print(sorted(name for name, _ in app.get_subgraphs()))
