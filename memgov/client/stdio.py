"""Implements `memgov mcp`: MCP on standard input and output, forwarded to a server's /mcp.

It needs no database, model or master key, and the server applies its usual rules.
"""

import asyncio
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server import Server
from mcp.server.stdio import stdio_server

from memgov.client.api import MemgovError, Transport

# A protocol version that memgov serves with no handshake and no envelope. The host may use any
# other.
PROTOCOL = "2025-11-25"


class Bridge:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def run(self) -> None:
        """Serve until the input closes. Raise MemgovError first if the URL or the key is wrong."""
        client_info = {"name": "memgov mcp", "version": version("memgov")}
        params = {"protocolVersion": PROTOCOL, "capabilities": {}, "clientInfo": client_info}
        remote = self._call("initialize", params)
        server: Server[Any] = Server(
            "memgov",
            version=remote["serverInfo"]["version"],
            instructions=remote["instructions"],
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        asyncio.run(self._serve(server))

    async def _serve(self, server: Server[Any]) -> None:
        async with stdio_server() as (read_stream, write_stream):
            await server.run(read_stream, write_stream, server.create_initialization_options())

    def _call(self, method: str, params: dict[str, Any], *, writes: bool = False) -> Any:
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
            listed = await asyncio.to_thread(self._call, "tools/list", {})
        except MemgovError as error:
            raise MCPError(types.INTERNAL_ERROR, error.detail) from None
        return types.ListToolsResult.model_validate(listed)

    async def _call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        call = {"name": params.name, "arguments": params.arguments or {}}
        writes = params.name not in ("recall", "context", "list")
        try:
            result = await asyncio.to_thread(self._call, "tools/call", call, writes=writes)
        except MemgovError as error:
            text = types.TextContent(text=f"{error.code}: {error.detail}")
            return types.CallToolResult(content=[text], is_error=True)
        return types.CallToolResult.model_validate(result)
