"""The installation's Ed25519 keys. The newest signs; every one stays published."""

import hashlib
from functools import cache
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from jwt.algorithms import OKPAlgorithm
from jwt.utils import base64url_encode

from memgov.audit.chain import canonical
from memgov.audit.verifying import ALGORITHM, media_type
from tenants.keyring import create_instance_key, instance_key
from tenants.models import InstanceKey

# Followed by the key's generation.
PURPOSE = "signing-"


def create_signing_key(**_: Any) -> None:
    create_instance_key(f"{PURPOSE}0001")


def _purposes() -> list[str]:
    keys = InstanceKey.objects.filter(purpose__startswith=PURPOSE).order_by("-purpose")
    return list(keys.values_list("purpose", flat=True))


@cache
def _pair(purpose: str) -> tuple[Ed25519PrivateKey, dict[str, str]]:
    private = Ed25519PrivateKey.from_private_bytes(instance_key(purpose))
    public = OKPAlgorithm.to_jwk(private.public_key(), as_dict=True)
    # RFC 7638's thumbprint.
    kid = base64url_encode(hashlib.sha256(canonical(public).encode()).digest()).decode()
    return private, {**public, "kid": kid, "alg": ALGORITHM, "use": "sig"}


def public_keys() -> dict[str, Any]:
    """A JSON Web Key Set."""
    return {"keys": [_pair(purpose)[1] for purpose in _purposes()]}


def sign(payload: dict[str, Any], *, kind: str) -> str:
    """A compact JWS. `kind` goes into its `typ`, so that no statement passes for another kind."""
    private, public = _pair(_purposes()[0])
    return jwt.encode(payload, private, ALGORITHM, {"kid": public["kid"], "typ": media_type(kind)})
