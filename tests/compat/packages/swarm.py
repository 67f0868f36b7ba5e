from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import create_react_agent
from langgraph_swarm import create_handoff_tool, create_swarm
from scripted import Scripted, call, show


def amount_due(invoice: int) -> int:
    """Look up what an invoice comes to."""
    return {1001: 120}[invoice]


billing = create_agent(
    Scripted(replies=[call("transfer_to_shipping"), call("amount_due", invoice=1001), "It is 120"]),
    [amount_due, create_handoff_tool(agent_name="shipping")],
    name="billing",
)
shipping = create_react_agent(
    Scripted(replies=["On its way", call("transfer_to_billing")]),
    [create_handoff_tool(agent_name="billing")],
    name="shipping",
)
app = create_swarm([billing, shipping], default_active_agent="billing").compile(InMemorySaver())
config = {"configurable": {"thread_id": "1"}}
for text in ("Where is my parcel?", "How much is invoice 1001?"):
    result = app.invoke({"messages": [{"role": "user", "content": text}]}, config)
    print("active:", result["active_agent"])
show(result["messages"])
print(list(app.builder.nodes["billing"].ends))
