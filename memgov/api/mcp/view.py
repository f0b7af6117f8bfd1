"""The view that serves /mcp."""

from contextlib import suppress

from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mcp.tools import TOOLS
from memgov.api.views import ApiView
from memgov.core.errors import InvalidError, ServiceError
from memgov.core.inputs import parse_json
from tenants.roles import Scope


class Mcp(ApiView):
    """The MCP endpoint. It takes only POST: with no session, there is no stream to open or end."""

    scopes = {"POST": (Scope.READ, Scope.WRITE)}
    schema = None  # type: ignore[assignment]

    def is_read(self) -> bool:
        with suppress(InvalidError):
            match parse_json(self.request._request.body):
                case {"params": {"name": str(name)}} if name in TOOLS:
                    return TOOLS[name].scope == Scope.READ
        return False

    def post(self, request: Request) -> Response:
        # Imported here because the SDK takes about 40 MB, which a process that serves no MCP can
        # save.
        from memgov.api.mcp.exchange import Exchange

        reply = Exchange(self.actor).serve(request.headers, request._request.body)
        if reply.headers.get("Content-Type", "").startswith("application/json"):
            return Response(reply.json() if reply.content else None, reply.status_code)
        if reply.is_success:
            return Response(None, reply.status_code)
        error = ServiceError(reply.text or reply.reason_phrase, code="mcp_transport")
        error.status = reply.status_code
        raise error
