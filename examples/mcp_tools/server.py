"""A warehouse's MCP server. `agent.py` starts it, and talks to it over stdin and stdout."""

from mcp.server.fastmcp import FastMCP

STOCK = {"north": {"lamp": 12, "desk": 0}, "south": {"lamp": 3, "desk": 7}}

server = FastMCP("warehouse", log_level="WARNING")


@server.tool()
def in_stock(item: str, site: str = "north") -> int:
    """How many of an item a site holds."""
    return STOCK[site].get(item, 0)


if __name__ == "__main__":
    server.run()
