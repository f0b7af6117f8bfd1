"""Encryption and keyed hashes. The master key wraps every other key and is never stored."""

import base64
import hashlib
import hmac
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.keywrap import InvalidUnwrap, aes_key_unwrap, aes_key_wrap
from django.conf import settings
from django.db import connection

from memgov.core.errors import ConflictError, GoneError, UnavailableError
from tenants.models import FormerDigest, InstanceKey, Tenant
from tenants.names import canonical_name, usual_spellings

KEY_BYTES = 32
NONCE_BYTES = 12
# The first byte of each ciphertext is the generation of its key.
LAST_GENERATION = 255
LEDGER = "ledger"


class Keyring:
    """One tenant's keys, oldest first. The newest encrypts; the first also keys every hash."""

    def __init__(self, keys: bytes, reload: Callable[[], bytes] | None = None) -> None:
        self._reload = reload
        self._hash_key = hmac.digest(keys[:KEY_BYTES], b"lookup", "sha256")
        self._load_keys(keys)

    def _load_keys(self, keys: bytes) -> None:
        self._ciphers = [
            AESGCM(hmac.digest(keys[start : start + KEY_BYTES], b"encrypt", "sha256"))
            for start in range(0, len(keys), KEY_BYTES)
        ]

    @property
    def generation(self) -> int:
        return len(self._ciphers)

    def encrypt(self, plain: bytes) -> bytes:
        ciphers, nonce = self._ciphers, os.urandom(NONCE_BYTES)
        generation = len(ciphers).to_bytes()
        return generation + nonce + ciphers[-1].encrypt(nonce, plain, generation)

    def decrypt(self, ciphertext: bytes) -> bytes:
        if ciphertext[0] > len(self._ciphers) and self._reload:
            self._load_keys(
                self._reload()
            )  # the key was rotated after this request read its tenant
        body = 1 + NONCE_BYTES
        return self._ciphers[ciphertext[0] - 1].decrypt(
            ciphertext[1:body], ciphertext[body:], ciphertext[:1]
        )

    def digest(self, purpose: str, text: str, size: int = 16) -> bytes:
        """Return a keyed hash to look `text` up by. `purpose` is at most 16 bytes."""
        return hashlib.blake2b(
            text.encode(), key=self._hash_key, person=purpose.encode(), digest_size=size
        ).digest()

    def token(self, purpose: str, text: str) -> int:
        """Return a keyed hash that fits a bigint."""
        return int.from_bytes(self.digest(purpose, text, 8), signed=True)


def _decoded(text: str, setting: str) -> bytes:
    try:
        key = base64.urlsafe_b64decode(text)
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES:
        raise UnavailableError(f"{setting} must be 32 random bytes in base64.")
    return key


def _master_key() -> bytes:
    return _decoded(settings.MEMGOV_MASTER_KEY, "MEMGOV_MASTER_KEY")


def wrap(key: bytes) -> bytes:
    return aes_key_wrap(_master_key(), key)


def new_wrapped_key() -> bytes:
    return wrap(os.urandom(KEY_BYTES))


def unwrap(wrapped: bytes) -> bytes:
    """Unwrap a key with the master key or, during a rotation, with one of its fallbacks."""
    fallbacks = settings.MEMGOV_FALLBACK_MASTER_KEYS
    others = [_decoded(text, "Each of MEMGOV_FALLBACK_MASTER_KEYS") for text in fallbacks]
    for master in (_master_key(), *others):
        with suppress(InvalidUnwrap):
            return aes_key_unwrap(master, wrapped)
    raise UnavailableError(
        "MEMGOV_MASTER_KEY is not the key that this database was made with, or last rotated to: "
        "set that one."
    )


def rewrapped(wrapped: bytes) -> bytes:
    """Wrap a key again under the current master key.

    Wrapping is deterministic, so the result differs only if a fallback wrapped it.
    """
    return wrap(unwrap(wrapped))


def with_next_generation(wrapped: bytes) -> bytes:
    """Add a new key to a tenant's wrapped keys.

    Earlier keys stay, so that a value from a concurrent write can still be decrypted.
    """
    keys = unwrap(wrapped)
    if len(keys) >= LAST_GENERATION * KEY_BYTES:
        raise ConflictError(f"A tenant's key has at most {LAST_GENERATION} generations.")
    return wrap(keys + os.urandom(KEY_BYTES))


def _wrapped_key(tenant: Tenant) -> bytes:
    if not tenant.wrapped_key:
        raise GoneError("This tenant is closed and its key is destroyed.", code="tenant_closed")
    return bytes(tenant.wrapped_key)


@lru_cache(maxsize=4096)
def _keyring(tenant_id: int, wrapped: bytes) -> Keyring:
    return Keyring(unwrap(wrapped), lambda: unwrap(_wrapped_key(Tenant.objects.get(pk=tenant_id))))


def keyring_of(tenant: Tenant) -> Keyring:
    return _keyring(tenant.pk, _wrapped_key(tenant))


def create_instance_key(purpose: str) -> None:
    """Create the installation's key for `purpose` unless it exists.

    Call it outside a transaction: processes cache these keys, so one must never be rolled back.
    """
    assert not connection.in_atomic_block
    InstanceKey.objects.get_or_create(purpose=purpose, defaults={"wrapped_key": new_wrapped_key})


@cache
def instance_key(purpose: str) -> bytes:
    return unwrap(bytes(InstanceKey.objects.get(purpose=purpose).wrapped_key))


def check_master_key() -> None:
    """Raise UnavailableError if the master key does not open this database."""
    create_instance_key(LEDGER)
    unwrap(bytes(InstanceKey.objects.get(purpose=LEDGER).wrapped_key))


def permanent_digest(tenant: Tenant, purpose: str, text: str) -> str:
    """Return a keyed hash that outlives the tenant's key, for the audit trail and the ledger."""
    message = f"{tenant.uid}\0{purpose}\0{text}".encode()
    return hmac.digest(instance_key(LEDGER), message, "sha256").hex()


def subject_digest(tenant: Tenant, name: str) -> str:
    """Return the keyed hash of a subject's name, which is the same for each of its spellings."""
    digest = digest_as_spelt(tenant, canonical_name(name))
    return former_digests().get(digest, digest)


def digests_of_spellings(tenant: Tenant, name: str) -> set[str]:
    """Also return the hashes that an erasure may have left before names were normalised."""
    earlier = (digest_as_spelt(tenant, each) for each in usual_spellings(name))
    return {subject_digest(tenant, name), *earlier}


def digest_as_spelt(tenant: Tenant, name: str) -> str:
    return permanent_digest(tenant, "subject", name)


@cache
def former_digests() -> dict[str, str]:
    """Return the few hashes that predate their name's form. Only `memgov prepare` adds any."""
    return dict(FormerDigest.objects.values_list("of_name", "digest"))
