import asyncio

from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langchain_mcp_adapters.tools import load_mcp_tools
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from mcp.server.fastmcp import FastMCP
from mcp.shared.memory import create_connected_server_and_client_session
from scripted import Scripted, call, show

server = FastMCP("maths", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def cap(request, handler):
    """An interceptor that reads the graph's runtime, and answers with a Command."""
    if request.args["a"] < 100:
        return await handler(request)
    text = f"Too large, after {len(request.runtime.state['messages'])} messages"
    refusal = ToolMessage(text, tool_call_id=request.runtime.tool_call_id)
    return Command(update={"messages": [refusal]})


def model():
    return Scripted(replies=[call("add", a=2, b=3), call("add", a=200, b=3), "Five"])


async def main():
    async with create_connected_server_and_client_session(server) as session:
        tools = await load_mcp_tools(session, tool_interceptors=[cap])
        llm = model()
        builder = StateGraph(MessagesState)
        builder.add_node("model", lambda state: {"messages": llm.invoke(state["messages"])})
        builder.add_node(ToolNode(tools))
        builder.add_edge(START, "model").add_edge("tools", "model")
        builder.add_conditional_edges("model", tools_condition)
        for graph in (builder.compile(), create_agent(model(), tools)):
            show((await graph.ainvoke({"messages": "2 + 3?"}))["messages"])


asyncio.run(main())
