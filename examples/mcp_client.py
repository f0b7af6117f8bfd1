"""Calling memgov's tools over Streamable HTTP, as an MCP host does for its model.

MEMGOV_URL=http://127.0.0.1:8000 MEMGOV_API_KEY=mg_... python examples/mcp_client.py
"""

import asyncio
import os

from mcp import Client
from mcp.client.oauth import BearerAuth


async def main() -> None:
    auth = BearerAuth(os.environ["MEMGOV_API_KEY"])
    async with Client(f"{os.environ['MEMGOV_URL']}/mcp", auth=auth) as memory:
        # A key that is bound to a subject needs no `subject`, and can reach no other.
        user = {"subject": "example-cy"}
        await memory.call_tool("remember", {"content": "I speak Portuguese", **user})
        result = await memory.call_tool("recall", {"query": "Which languages do I speak?", **user})
        print("Recalled:", result.structured_content["results"][0]["content"])


asyncio.run(main())
