"""Checking a signature. It needs no database, and no key but the public one."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jwt

from memgov.core.errors import InvalidError

ALGORITHM = "EdDSA"


class VerificationError(InvalidError):
    code = "not_verified"


def media_type(kind: str) -> str:
    return f"memgov-{kind}+jwt"


def read_keys(path: Path) -> Any:
    """A saved copy of /.well-known/jwks.json."""
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise VerificationError(f"{path} is not JSON: save /.well-known/jwks.json.") from None


def verify_jws(token: str, jwks: Mapping[str, Any], *, kind: str) -> dict[str, Any]:
    """The payload of a statement of this kind that one of the keys signed, or VerificationError."""
    try:
        keys = jwt.PyJWKSet.from_dict(dict(jwks))
    except (jwt.PyJWTError, AttributeError, TypeError, ValueError):
        raise VerificationError("The keys are not a JSON Web Key Set.") from None
    try:
        header = jwt.get_unverified_header(token)
        payload = jwt.decode(token, keys[header["kid"]], [ALGORITHM], {"verify_iat": False})
    except KeyError:
        raise VerificationError("It was not signed by any of these keys.") from None
    except jwt.InvalidSignatureError:
        raise VerificationError("The signature does not match: it was altered.") from None
    except (jwt.PyJWTError, UnicodeError):
        raise VerificationError("It is not a compact JWS signed with EdDSA.") from None
    if header.get("typ") != media_type(kind):
        raise VerificationError(f"It is signed, but it is no {kind}.")
    return payload
