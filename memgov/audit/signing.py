"""Signs with the installation's Ed25519 key. Of each earlier key, only the public half is kept."""

import hashlib
import logging
import os
from functools import cache
from typing import Any

import jwt
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from jwt.algorithms import OKPAlgorithm
from jwt.utils import base64url_encode

from memgov.audit.chain import canonical
from memgov.audit.verify import ALGORITHM, media_type
from memgov.core.storage import stored_names
from tenants.keyring import (
    KEY_BYTES,
    LEDGER,
    Keyring,
    create_instance_key,
    instance_key,
    unwrap,
    wrap,
)
from tenants.models import InstanceKey

logger = logging.getLogger(__name__)

SIGNING = "signing"
# The prefix of a retired key's purpose, followed by the start of its id. A public key is wrapped
# too, so that an attacker cannot insert one.
RETIRED = "public-"
# Each rotation leaves its public key here, where a restore of the database does not remove it.
FOLDER = "signing-keys"


def _jwk(public: Ed25519PublicKey) -> dict[str, str]:
    fields = OKPAlgorithm.to_jwk(public, as_dict=True)
    # RFC 7638's thumbprint.
    kid = base64url_encode(hashlib.sha256(canonical(fields).encode()).digest()).decode()
    return {**fields, "kid": kid, "alg": ALGORITHM, "use": "sig"}


@cache
def _private(wrapped: bytes) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(unwrap(wrapped))


def _public(key: InstanceKey) -> Ed25519PublicKey:
    if key.purpose == SIGNING:
        return _private(bytes(key.wrapped_key)).public_key()
    return Ed25519PublicKey.from_public_bytes(unwrap(bytes(key.wrapped_key)))


def public_keys() -> dict[str, Any]:
    """Return the JSON Web Key Set, with the current signing key first."""
    keys = InstanceKey.objects.filter(Q(purpose=SIGNING) | Q(purpose__startswith=RETIRED))
    in_order = sorted(keys.order_by("-created_at"), key=lambda key: key.purpose != SIGNING)
    return {"keys": [_jwk(_public(key)) for key in in_order]}


def sign(payload: dict[str, Any], *, kind: str) -> str:
    """Return a compact JWS.

    `kind` goes into its `typ`, so that a statement cannot be used as one of another kind.
    """
    private = _private(bytes(InstanceKey.objects.get(purpose=SIGNING).wrapped_key))
    header = {"kid": _jwk(private.public_key())["kid"], "typ": media_type(kind)}
    return jwt.encode(payload, private, ALGORITHM, header)


def _retire(public: Ed25519PublicKey) -> None:
    purpose = RETIRED + _jwk(public)["kid"][:13]
    InstanceKey.objects.create(purpose=purpose, wrapped_key=wrap(public.public_bytes_raw()))


@transaction.atomic
def replace_key() -> str:
    """Destroy the private key, and return the id of a new one."""
    key = InstanceKey.objects.select_for_update().get(purpose=SIGNING)
    _retire(_public(key))
    key.wrapped_key, key.created_at = wrap(os.urandom(KEY_BYTES)), timezone.now()
    key.save()
    kid, encrypted = (
        _jwk(_public(key))["kid"],
        _ledger_keyring().encrypt(_public(key).public_bytes_raw()),
    )
    default_storage.save(f"{FOLDER}/{kid}", ContentFile(encrypted))
    return kid


def _ledger_keyring() -> Keyring:
    return Keyring(instance_key(LEDGER))


def _keys_missing_from_database() -> list[Ed25519PublicKey]:
    known, found = {key["kid"] for key in public_keys()["keys"]}, []
    for name in set(stored_names(FOLDER)) - known:
        with default_storage.open(f"{FOLDER}/{name}") as file:
            try:
                public = Ed25519PublicKey.from_public_bytes(_ledger_keyring().decrypt(file.read()))
            except (InvalidTag, IndexError, ValueError):
                logger.warning("%s/%s is no key of this installation's.", FOLDER, name)
                continue
        if _jwk(public)["kid"] == name:
            found.append(public)
    return found


def prepare_signing_key() -> None:
    """Create the signing key if needed, and repeat the rotations that a restore undid.

    Their public keys are published again. The restored key had been replaced for a reason, so it is
    replaced again.
    """
    create_instance_key(SIGNING)
    with transaction.atomic():
        InstanceKey.objects.select_for_update().get(purpose=SIGNING)
        if missing := _keys_missing_from_database():
            for public in missing:
                _retire(public)
            replace_key()
