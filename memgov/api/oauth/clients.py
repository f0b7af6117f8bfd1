"""OAuth clients. Anybody may register one, so none is stored: its id is its signed description."""

import re
import secrets
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.core import signing
from rest_framework import serializers

from memgov.api.origins import LOOPBACK
from memgov.core.inputs import Items, Text

MAX_NAME = 60
# A client's id is part of a URL, and the web server takes a request line of 4 KB.
MAX_ID_LENGTH = 1500
EDITOR_SCHEMES = ("cursor", "vscode", "vscode-insiders")
# ASCII only, with no user, backslash or fragment, so that a browser reads the host as we do.
_PLAIN_URI = re.compile(
    r"[a-z-]+://([a-z0-9.-]+|\[::1\])(:\d{1,5})?([/?][\w.~%!$&'()*+,;=:@/?-]*)?", re.ASCII | re.I
)


def _signer() -> signing.Signer:
    return signing.Signer(salt="OAuth client", sep=".")


def _without_loopback_port(uri: str) -> str:
    """Drop the port of a loopback address: a desktop program listens on any free one."""
    parts = urlsplit(uri)
    if parts.hostname not in LOOPBACK:
        return uri
    return parts._replace(netloc=re.sub(r":\d+$", "", parts.netloc)).geturl()


@dataclass(frozen=True)
class Client:
    client_id: str
    name: str = ""
    redirect_uris: tuple[str, ...] = ()

    def may_redirect_to(self, uri: str) -> bool:
        allowed = map(_without_loopback_port, self.redirect_uris)
        return bool(_PLAIN_URI.fullmatch(uri)) and _without_loopback_port(uri) in allowed


class RedirectUri(Text):
    def to_internal_value(self, data: Any) -> str:
        uri = super().to_internal_value(data)
        if _PLAIN_URI.fullmatch(uri):
            parts = urlsplit(uri)
            is_local = parts.scheme == "http" and parts.hostname in LOOPBACK
            if is_local or parts.scheme in ("https", *EDITOR_SCHEMES):
                return uri
        raise serializers.ValidationError("Give an https address, or an http one on localhost.")


class _Registration(serializers.Serializer[Any]):
    """RFC 7591 lets a server ignore or replace the other fields."""

    client_name = Text(max_length=1000, allow_blank=True, allow_null=True, default="")
    redirect_uris = Items(child=RedirectUri(max_length=500), max_length=10, allow_empty=False)


def register_client(metadata: Any) -> Client:
    """Return a new public client, or raise ValidationError."""
    given = _Registration().run_validation(metadata)
    name = "".join(filter(str.isprintable, given["client_name"] or "")).strip()[:MAX_NAME]
    name, uris = name or "MCP", given["redirect_uris"]
    client_id = _signer().sign_object([name, uris, secrets.token_urlsafe(6)])
    if len(client_id) > MAX_ID_LENGTH:
        raise serializers.ValidationError({"redirect_uris": ["Give fewer or shorter addresses."]})
    return Client(client_id, name, tuple(uris))


def find_client(client_id: str) -> Client | None:
    try:
        name, uris, _ = _signer().unsign_object(client_id)
    except signing.BadSignature:
        return None
    return Client(client_id, name, tuple(uris))
