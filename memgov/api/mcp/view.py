from contextlib import suppress

from rest_framework.request import Request
from rest_framework.response import Response

from memgov.api.mcp.tools import TOOLS
from memgov.api.views import ApiView
from memgov.core.errors import InvalidError, ServiceError
from memgov.core.inputs import parse_json
from tenants.roles import Scope


class Mcp(ApiView):
    """Only POST: with no session, there is no stream to open and none to end."""

    scopes = {"POST": (Scope.READ, Scope.WRITE)}
    schema = None  # type: ignore[assignment]

    def is_read(self) -> bool:
        with suppress(InvalidError):
            match parse_json(self.request._request.body):
                case {"params": {"name": str(name)}} if name in TOOLS:
                    return TOOLS[name].scope == Scope.READ
        return False

    def post(self, request: Request) -> Response:
        # The SDK takes some 40 MB, which a process that serves no MCP is spared.
        from memgov.api.mcp.exchange import Exchange

        answer = Exchange(self.actor).serve(request.headers, request._request.body)
        if answer.headers.get("Content-Type", "").startswith("application/json"):
            return Response(answer.json() if answer.content else None, answer.status_code)
        if answer.is_success:
            return Response(None, answer.status_code)
        refused = ServiceError(answer.text or answer.reason_phrase, code="mcp_transport")
        refused.status = answer.status_code
        raise refused
