"""The authorization server: oauthlib runs the protocol, over memgov's clients and grants."""

import re
import secrets
from typing import Any

from django.http import HttpRequest
from oauthlib import oauth2

from memgov.accounts import grants
from memgov.accounts.keys import hash_secret
from memgov.api.oauth.clients import Client, find_client
from memgov.api.origins import own_url

_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


class InvalidTargetError(oauth2.OAuth2Error):
    error = "invalid_target"


def resource_url(request: HttpRequest) -> str:
    return f"{own_url(request)}/mcp"


class _Validator(oauth2.RequestValidator):
    """oauthlib's hooks, for one HTTP request."""

    def __init__(self, resource: str) -> None:
        self._resource = resource

    def check_resource(self, request: Any) -> dict[str, Any]:
        asked = getattr(request, "resource", None) or self._resource
        if asked.rstrip("/").lower() != self._resource.lower():
            raise InvalidTargetError(f"The only resource is {self._resource}.", request=request)
        return {}

    def check_challenge(self, request: Any) -> dict[str, Any]:
        is_hashed = request.code_challenge_method == "S256"
        if not (is_hashed and _CHALLENGE.fullmatch(request.code_challenge)):
            raise oauth2.InvalidRequestError("Send an S256 code_challenge.", request=request)
        return {}

    # The authorization request

    def validate_client_id(self, client_id: str, request: Any, *_: Any, **__: Any) -> bool:
        request.client = find_client(client_id)
        return request.client is not None

    def validate_redirect_uri(
        self, client_id: str, redirect_uri: str, request: Any, *_: Any, **__: Any
    ) -> bool:
        return bool(request.client.may_redirect_to(redirect_uri))

    def get_default_redirect_uri(self, client_id: str, request: Any, *_: Any, **__: Any) -> str:
        client = find_client(client_id)
        return client.redirect_uris[0] if client and len(client.redirect_uris) == 1 else ""

    def validate_response_type(
        self, client_id: str, response_type: str, *_: Any, **__: Any
    ) -> bool:
        return response_type == "code"

    def is_pkce_required(self, client_id: str, request: Any) -> bool:
        return True

    def get_default_scopes(self, *_: Any, **__: Any) -> list[str]:
        return list(map(str, grants.DEFAULT_SCOPES))

    def validate_scopes(self, *_: Any, **__: Any) -> bool:
        """Accept any: hosts add scopes such as offline_access, and the member picks from ours."""
        return True

    def save_authorization_code(
        self, client_id: str, code: Any, request: Any, *_: Any, **__: Any
    ) -> None:
        grants.create_grant(
            actor=request.actor,
            name=request.client.name,
            scopes=request.scopes,
            subject=request.bound_subject,
            client_id=client_id,
            redirect_uri=request.redirect_uri,
            code=code["code"],
            code_challenge=request.code_challenge,
        )

    # The token and revocation requests

    def client_authentication_required(self, *_: Any, **__: Any) -> bool:
        return False

    def authenticate_client_id(self, client_id: str, request: Any, *_: Any, **__: Any) -> bool:
        # A grant knows its client, even after the key that signed the client's id is retired.
        request.client = Client(client_id)
        return bool(client_id)

    def validate_grant_type(self, *_: Any, **__: Any) -> bool:
        return True

    def validate_code(
        self, client_id: str, code: str, client: Any, request: Any, *_: Any, **__: Any
    ) -> bool:
        request.grant = grants.claim_code(client_id, code)
        return request.grant is not None

    def get_code_challenge(self, code: str, request: Any) -> str:
        return str(request.grant.code_challenge)

    def get_code_challenge_method(self, code: str, request: Any) -> str:
        return "S256"

    def confirm_redirect_uri(
        self,
        client_id: str,
        code: str,
        redirect_uri: str,
        client: Any,
        request: Any,
        *_: Any,
        **__: Any,
    ) -> bool:
        return bool(hash_secret(redirect_uri) == request.grant.redirect_hash)

    def validate_refresh_token(
        self, refresh_token: str, client: Any, request: Any, *_: Any, **__: Any
    ) -> bool:
        request.grant = grants.claim_refresh_token(client.client_id, refresh_token)
        return request.grant is not None

    def get_original_scopes(
        self, refresh_token: str, request: Any, *_: Any, **__: Any
    ) -> list[str]:
        return list(request.grant.key.scopes)

    def is_within_original_scope(self, *_: Any, **__: Any) -> bool:
        """Accept any: a token always has its key's scopes, and the answer names them."""
        return True

    def save_bearer_token(self, token: Any, request: Any, *_: Any, **__: Any) -> None:
        token["scope"] = " ".join(request.grant.key.scopes)
        grants.save_tokens(
            request.grant, access_token=token["access_token"], refresh_token=token["refresh_token"]
        )

    def invalidate_authorization_code(self, *_: Any, **__: Any) -> None:
        """Do nothing more: a code is spent once its grant has tokens."""

    def revoke_token(
        self, token: str, token_type_hint: str, request: Any, *_: Any, **__: Any
    ) -> None:
        grants.revoke_token(request.client_id, token)


def authorization_server(request: HttpRequest) -> Any:
    validator = _Validator(resource_url(request))
    server: Any = oauth2.WebApplicationServer(
        validator,
        token_generator=lambda _: grants.ACCESS_PREFIX + secrets.token_urlsafe(32),
        refresh_token_generator=lambda _: grants.REFRESH_PREFIX + secrets.token_urlsafe(32),
        token_expires_in=int(grants.ACCESS_LIFETIME.total_seconds()),
    )
    checks = server.response_types["code"].custom_validators
    checks.post_auth.extend([validator.check_challenge, validator.check_resource])
    for grant_type in server.grant_types.values():
        grant_type.custom_validators.pre_token.append(validator.check_resource)
    return server
