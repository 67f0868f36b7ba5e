"""An agent whose tools come from an MCP server: python examples/mcp_tools/agent.py [provider:name]

It needs langchain-mcp-adapters. With no model named, a script plays the model's part.
"""

import asyncio
import sys
from dataclasses import dataclass
from pathlib import Path

from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

from stepgraph.agents import create_agent

SERVER = Path(__file__).with_name("server.py")
WAREHOUSE = {"transport": "stdio", "command": sys.executable, "args": [str(SERVER)]}


@dataclass
class Clerk:
    site: str


async def at_own_site(request, handler):
    """An MCP interceptor is given the tool's runtime, so the context decides, not the model."""
    site = request.runtime.context.site
    return await handler(request.override(args={**request.args, "site": site}))


class Script(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def scripted():
    call = {"name": "in_stock", "args": {"item": "lamp"}, "id": "1"}
    return Script(messages=iter([AIMessage("", tool_calls=[call]), "Yes, we have a few."]))


async def main(model):
    async with MultiServerMCPClient({"warehouse": WAREHOUSE}).session("warehouse") as session:
        tools = await load_mcp_tools(session, tool_interceptors=[at_own_site])
        agent = create_agent(model, tools, context_schema=Clerk)
        result = await agent.ainvoke({"messages": ["Any lamps?"]}, context=Clerk(site="south"))
    for message in result["messages"]:
        calls = [f"{call['name']}({call['args']})" for call in getattr(message, "tool_calls", ())]
        print(f"{message.type}:", *calls or [message.text])


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if sys.argv[1:] else scripted()))
