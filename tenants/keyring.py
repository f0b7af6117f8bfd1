"""Encryption and keyed hashes. The master key wraps every other key and is never stored."""

import base64
import hashlib
import hmac
import os
from functools import cache, lru_cache

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from django.conf import settings
from django.db import connection

from tenants.errors import GoneError, UnavailableError
from tenants.models import InstanceKey, Tenant

KEY_BYTES = 32
NONCE_BYTES = 12
# Leads each ciphertext, so that values under an older and a newer key can be told apart.
GENERATION = b"\x01"
LEDGER = "ledger"


class Keyring:
    """One tenant's keys."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(hmac.digest(key, b"encrypt", "sha256"))
        self._hash_key = hmac.digest(key, b"lookup", "sha256")

    def encrypt(self, plain: bytes) -> bytes:
        nonce = os.urandom(NONCE_BYTES)
        return GENERATION + nonce + self._cipher.encrypt(nonce, plain, GENERATION)

    def decrypt(self, sealed: bytes) -> bytes:
        body = 1 + NONCE_BYTES
        return self._cipher.decrypt(sealed[1:body], sealed[body:], sealed[:1])

    def digest(self, purpose: str, text: str, size: int = 16) -> bytes:
        """A keyed hash, to look `text` up by. `purpose` is at most 16 bytes."""
        return hashlib.blake2b(
            text.encode(), key=self._hash_key, person=purpose.encode(), digest_size=size
        ).digest()

    def token(self, purpose: str, text: str) -> int:
        """A keyed hash that fits a bigint."""
        return int.from_bytes(self.digest(purpose, text, 8), signed=True)


def _master_key() -> bytes:
    try:
        key = base64.urlsafe_b64decode(settings.MEMGOV_MASTER_KEY)
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise UnavailableError("MEMGOV_MASTER_KEY must be 32 random bytes in base64.")
    return key


def new_wrapped_key() -> bytes:
    return aes_key_wrap(_master_key(), os.urandom(KEY_BYTES))


def unwrap(wrapped: bytes) -> bytes:
    try:
        return aes_key_unwrap(_master_key(), wrapped)
    except InvalidUnwrap:
        raise UnavailableError(
            "MEMGOV_MASTER_KEY is not the key that this database was made with: set the original."
        ) from None


@lru_cache(maxsize=4096)
def _keyring(wrapped: bytes) -> Keyring:
    return Keyring(unwrap(wrapped))


def keyring_of(tenant: Tenant) -> Keyring:
    if not tenant.wrapped_key:
        raise GoneError("This tenant is closed and its key is destroyed.", code="tenant_closed")
    return _keyring(bytes(tenant.wrapped_key))


def create_instance_key(purpose: str) -> None:
    """Make the installation's key for `purpose` unless it has one. Call it outside a transaction:
    processes remember these keys, so one must never be rolled back."""
    assert not connection.in_atomic_block
    InstanceKey.objects.get_or_create(purpose=purpose, defaults={"wrapped_key": new_wrapped_key})


@cache
def instance_key(purpose: str) -> bytes:
    return unwrap(bytes(InstanceKey.objects.get(purpose=purpose).wrapped_key))


def check_master_key() -> None:
    """Refuse a master key other than the one that first opened this database."""
    create_instance_key(LEDGER)
    unwrap(bytes(InstanceKey.objects.get(purpose=LEDGER).wrapped_key))


def lasting_digest(tenant: Tenant, purpose: str, text: str) -> str:
    """A keyed hash that outlives the tenant's own key, for the audit trail and the ledger."""
    message = f"{tenant.uid}\0{purpose}\0{text}".encode()
    return hmac.digest(instance_key(LEDGER), message, "sha256").hex()


def subject_digest(tenant: Tenant, name: str) -> str:
    return lasting_digest(tenant, "subject", name)
