"""Serves one Streamable HTTP exchange through the MCP SDK, inside a WSGI request.

Each exchange has its own server and no session, so any process can serve any request. The SDK's
event loop runs in another thread; the tools run in the request's thread, inside its transaction.
"""

import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

import httpx
import mcp_types as types
from asgiref.sync import async_to_sync, sync_to_async
from django.db import transaction
from mcp import MCPError
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from rest_framework.serializers import ValidationError

from memgov.api.mcp import tools
from memgov.api.mcp.tools import INSTRUCTIONS, TOOLS
from memgov.api.origins import is_allowed_origin
from memgov.core.errors import ServiceError
from memgov.core.inputs import to_service_error
from tenants.actors import Actor

MAX_BYTES = 1024 * 1024


@cache
def _version() -> str:
    return version("memgov")


def _result(document: Mapping[str, Any]) -> types.CallToolResult:
    text = types.TextContent(text=json.dumps(document, ensure_ascii=False))
    return types.CallToolResult(content=[text], structured_content=dict(document))


def _error_result(error: ServiceError) -> types.CallToolResult:
    """Return an error as a tool result, so that the model can read it and correct its call."""
    text = types.TextContent(text=f"{error.code}: {error.detail}")
    return types.CallToolResult(content=[text], is_error=True)


class Exchange:
    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        self._failure: Exception | None = None

    def serve(self, headers: Mapping[str, str], body: bytes) -> httpx.Response:
        response = async_to_sync(self._serve)(headers, body)
        if self._failure:
            raise self._failure
        return response

    async def _serve(self, headers: Mapping[str, str], body: bytes) -> httpx.Response:
        server: Server[Any] = Server(
            "memgov",
            version=_version(),
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            # No argument is mirrored in a header, so a call need not list the tools first.
            get_tool_input_schema=lambda name: None,
        )
        origins = list(filter(is_allowed_origin, [headers.get("Origin", "")]))
        security = TransportSecuritySettings(validate_host=False, allowed_origins=origins)
        manager = StreamableHTTPSessionManager(
            server,
            stateless=True,
            json_response=True,
            security_settings=security,
            max_request_body_size=MAX_BYTES,
        )
        sent = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
        request = httpx.Request("POST", "http://memgov/mcp", content=body, headers=sent)
        async with manager.run():
            response = await httpx.ASGITransport(manager.handle_request).handle_async_request(
                request
            )
            await response.aread()
        return response

    async def _list_tools(self, context: Any, params: Any) -> types.ListToolsResult:
        offered = await self._in_request(tools.tools_for_key)
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=TOOLS[name].description,
                    input_schema=schema,
                    annotations=types.ToolAnnotations(
                        read_only_hint=TOOLS[name].read_only,
                        destructive_hint=TOOLS[name].destructive,
                        open_world_hint=False,
                    ),
                )
                for name, schema in offered.items()
            ]
        )

    async def _call_tool(
        self, context: Any, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"The tools are {', '.join(TOOLS)}.")
        try:
            return _result(
                await self._in_request(tools.call_tool, params.name, params.arguments or {})
            )
        except ValidationError as error:
            return _error_result(to_service_error(error))
        except ServiceError as error:
            return _error_result(error)

    async def _in_request(self, work: Any, *arguments: Any) -> Any:
        try:
            return await sync_to_async(transaction.atomic(work))(self._actor, *arguments)
        except Exception as error:
            if isinstance(error, ValidationError) or getattr(error, "status", 500) < 500:
                raise
            # `serve` raises it again. The SDK would log and send its message, which may quote a
            # memory.
            self._failure = error
            raise MCPError(types.INTERNAL_ERROR, "The request failed.") from None
