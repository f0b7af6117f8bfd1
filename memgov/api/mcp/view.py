"""The view that serves /mcp."""

from contextlib import suppress
from http import HTTPStatus
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from memgov.accounts.grants import ACCESS_PREFIX, find_granted_key
from memgov.api.mcp.tools import TOOLS
from memgov.api.oauth.views import challenge
from memgov.api.views import ApiView, KeyAuthentication
from memgov.core.errors import InvalidError, ServiceError
from memgov.core.inputs import parse_json
from tenants.models import ApiKey
from tenants.roles import Scope


class KeyOrTokenAuthentication(KeyAuthentication):
    """Also takes an OAuth access token. Its audience is /mcp, so no other route does."""

    def find(self, secret: str) -> ApiKey | None:
        is_token = secret.startswith(ACCESS_PREFIX)
        return find_granted_key(secret) if is_token else super().find(secret)


class Mcp(ApiView):
    """The MCP endpoint. It takes only POST: with no session, there is no stream to open or end."""

    scopes = {"POST": (Scope.READ, Scope.WRITE)}
    authentication_classes = (KeyOrTokenAuthentication,)
    schema = None  # type: ignore[assignment]

    def handle_exception(self, exc: Exception) -> Any:
        response = super().handle_exception(exc)
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            response["WWW-Authenticate"] = challenge(self.request._request)
        return response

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
