from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import create_react_agent
from langgraph_swarm import create_handoff_tool, create_swarm
from scripted import Scripted, call, show


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


alice = create_agent(
    Scripted(replies=[call("transfer_to_bob"), call("add", a=5, b=7), "It is 12"]),
    [add, create_handoff_tool(agent_name="Bob")],
    name="Alice",
)
bob = create_react_agent(
    Scripted(replies=["Ahoy", call("transfer_to_alice")]),
    [create_handoff_tool(agent_name="Alice")],
    name="Bob",
)
app = create_swarm([alice, bob], default_active_agent="Alice").compile(InMemorySaver())
config = {"configurable": {"thread_id": "1"}}
for text in ("Get me Bob", "What is 5 + 7?"):
    result = app.invoke({"messages": [{"role": "user", "content": text}]}, config)
    print("active:", result["active_agent"])
show(result["messages"])
print(app.builder.nodes["Alice"].ends and list(app.builder.nodes["Alice"].ends))
