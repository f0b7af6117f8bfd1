"""The OAuth endpoints that a program calls. The consent page is in the console."""

import json
from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path, reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST, require_safe
from oauthlib.oauth2 import OAuth2Error
from rest_framework.serializers import ValidationError

from memgov.accounts.grants import DEFAULT_SCOPES, SCOPES
from memgov.api.middleware import parse_body
from memgov.api.oauth.clients import register_client
from memgov.api.oauth.server import authorization_server, resource_url
from memgov.api.origins import View, cross_origin, own_url
from memgov.core.errors import ServiceError
from memgov.core.inputs import to_service_error

RESOURCE_METADATA = ".well-known/oauth-protected-resource"
GRANT_TYPES = ["authorization_code", "refresh_token"]


def challenge(request: HttpRequest) -> str:
    """Return the WWW-Authenticate header that tells an MCP host where to sign in."""
    metadata, scope = f"{own_url(request)}/{RESOURCE_METADATA}/mcp", " ".join(DEFAULT_SCOPES)
    error = 'error="invalid_token", ' if "Authorization" in request.headers else ""
    return f'Bearer {error}resource_metadata="{metadata}", scope="{scope}"'


@require_safe
def resource_metadata(request: HttpRequest) -> JsonResponse:
    return JsonResponse(
        {
            "resource": resource_url(request),
            "resource_name": "memgov",
            "authorization_servers": [own_url(request)],
            "scopes_supported": DEFAULT_SCOPES,
            "bearer_methods_supported": ["header"],
        }
    )


@require_safe
def server_metadata(request: HttpRequest) -> JsonResponse:
    url = own_url(request)
    endpoints = ("authorization", "token", "registration", "revocation")
    return JsonResponse(
        {
            "issuer": url,
            **{f"{name}_endpoint": url + reverse(f"oauth-{name}") for name in endpoints},
            "scopes_supported": SCOPES,
            "response_types_supported": ["code"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": ["none"],
            "revocation_endpoint_auth_methods_supported": ["none"],
            "authorization_response_iss_parameter_supported": True,
        }
    )


def _error(code: str, description: str) -> JsonResponse:
    return JsonResponse({"error": code, "error_description": description}, status=400)


@require_POST
def register(request: HttpRequest) -> JsonResponse:
    try:
        client = register_client(parse_body(request.body))
    except ServiceError as error:
        return _error("invalid_client_metadata", error.detail)
    except ValidationError as error:
        kind = "redirect_uri" if "redirect_uris" in error.detail else "client_metadata"
        return _error(f"invalid_{kind}", to_service_error(error).detail)
    registered = {
        "client_id": client.client_id,
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }
    return JsonResponse(registered, status=201)


def _answer(request: HttpRequest, respond: Callable[..., Any]) -> HttpResponse:
    with transaction.atomic():
        try:
            headers, body, status = respond(request.path, "POST", request.POST.urlencode())
        except OAuth2Error as error:
            return JsonResponse(json.loads(error.json), status=error.status_code)
    return HttpResponse(body, status=status, headers=headers)


@require_POST
def token(request: HttpRequest) -> HttpResponse:
    return _answer(request, authorization_server(request).create_token_response)


@require_POST
def revoke(request: HttpRequest) -> HttpResponse:
    return _answer(request, authorization_server(request).create_revocation_response)


def _public(view: View) -> View:
    return csrf_exempt(cross_origin(view))


urlpatterns = [
    path(f"{RESOURCE_METADATA}/mcp", _public(resource_metadata)),
    path(RESOURCE_METADATA, _public(resource_metadata)),
    path(".well-known/oauth-authorization-server", _public(server_metadata)),
    path("oauth/register", _public(register), name="oauth-registration"),
    path("oauth/token", _public(token), name="oauth-token"),
    path("oauth/revoke", _public(revoke), name="oauth-revocation"),
]
