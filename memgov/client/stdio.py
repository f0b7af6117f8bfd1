"""`memgov mcp`: MCP over standard input and output, passed on to a running memgov's /mcp.

So it needs no database, model or master key, and the server's rules hold as at any other door.
"""

import asyncio
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.stdio import stdio_server

from memgov.client.api import MemgovError, Transport

# One that memgov answers with no handshake and no envelope. The host may speak any other.
PROTOCOL = "2025-11-25"


class Bridge:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def run(self) -> None:
        """Raises MemgovError, before it reads anything, if the address or the key is no good."""
        us = {"name": "memgov mcp", "version": version("memgov")}
        greeting = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": us}
        remote = self._ask("initialize", greeting)
        server: Server[Any] = Server(
            "memgov",
            version=remote["serverInfo"]["version"],
            instructions=remote["instructions"],
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        asyncio.run(self._serve(server))

    async def _serve(self, server: Server[Any]) -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    def _ask(self, method: str, params: dict[str, Any], *, writes: bool = False) -> Any:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": PROTOCOL,
        }
        answer = self._transport.request("POST", "/mcp", message, headers=headers, writes=writes)
        if "error" in answer:
            raise MCPError(answer["error"]["code"], answer["error"]["message"])
        return answer["result"]

    async def _list_tools(self, context: Any, params: Any) -> types.ListToolsResult:
        try:
            listed = await asyncio.to_thread(self._ask, "tools/list", {})
        except MemgovError as error:
            raise MCPError(types.INTERNAL_ERROR, error.detail) from None
        return types.ListToolsResult.model_validate(listed)

    async def _call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = {"name": params.name, "arguments": params.arguments or {}}
        writes = params.name not in ("recall", "context")
        try:
            result = await asyncio.to_thread(self._ask, "tools/call", call, writes=writes)
        except MemgovError as error:
            text = types.TextContent(text=f"{error.code}: {error.detail}")
            return types.CallToolResult(content=[text], is_error=True)
        return types.CallToolResult.model_validate(result)
