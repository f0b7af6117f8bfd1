"""Keeps each file in the file store, encrypted under a key of its own."""

import os
from collections.abc import Iterable
from datetime import datetime, timedelta
from uuid import UUID

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.utils import timezone

from memgov.core.errors import NotFoundError
from memgov.core.storage import media_folder, store_errors_as_unavailable, stored_names
from memgov.media.models import MediaFile
from tenants.keyring import KEY_BYTES, NONCE_BYTES
from tenants.models import Tenant
from tenants.scope import current_tenant, tenant_scope

# An upload saves its file before it commits its row.
UPLOAD_GRACE = timedelta(hours=1)


def path_of(tenant: Tenant, file_id: UUID | str) -> str:
    return f"{media_folder(tenant.uid)}/{file_id}"


@store_errors_as_unavailable()
def save(file: MediaFile, data: bytes) -> None:
    """Give the file a new key, and store the data under it. The caller saves the row."""
    key, nonce = os.urandom(KEY_BYTES), os.urandom(NONCE_BYTES)
    encrypted = nonce + AESGCM(key).encrypt(nonce, data, file.pk.bytes)
    default_storage.save(path_of(current_tenant(), file.pk), ContentFile(encrypted))
    file.key = key.hex()


@store_errors_as_unavailable()
def load(file: MediaFile) -> bytes:
    try:
        with default_storage.open(path_of(current_tenant(), file.pk)) as stored:
            nonce, encrypted = stored.read(NONCE_BYTES), stored.read()
        return AESGCM(bytes.fromhex(file.key)).decrypt(nonce, encrypted, file.pk.bytes)
    except (FileNotFoundError, InvalidTag, ValueError):
        detail = "The file store has lost or changed this file. Its memories are still there."
        raise NotFoundError(detail, code="file_lost") from None


@store_errors_as_unavailable()
def delete(tenant: Tenant, ids: Iterable[UUID | str]) -> None:
    for file_id in ids:
        default_storage.delete(path_of(tenant, file_id))


def _erased_folder(tenant: Tenant) -> str:
    return f"erased-media/{tenant.uid}"


@store_errors_as_unavailable()
def mark_erased(tenant: Tenant, ids: Iterable[UUID]) -> None:
    """Leave an empty marker for each file.

    The ledger names only memories, and a backup may be from before the file had those.
    """
    for file_id in ids:
        if not default_storage.exists(path := f"{_erased_folder(tenant)}/{file_id}"):
            default_storage.save(path, ContentFile(b""))


def erased_ids(tenant: Tenant) -> list[str]:
    return stored_names(_erased_folder(tenant))


def stored_ids(tenant: Tenant) -> set[str]:
    """Return the ids of the files that the database has a key for."""
    with tenant_scope(tenant):
        return set(
            map(str, MediaFile.objects.filter(key__isnull=False).values_list("pk", flat=True))
        )


def delete_stray_files(tenant: Tenant, *, grace: timedelta = UPLOAD_GRACE) -> datetime | None:
    """Delete what a crash or a restore left without a key. Return when to look again."""
    if not (names := stored_names(media_folder(tenant.uid))):
        return None
    stray, now = set(names) - stored_ids(tenant), timezone.now()
    saved_at = {name: default_storage.get_modified_time(path_of(tenant, name)) for name in stray}
    old = {name for name in stray if not grace or saved_at[name] < now - grace}
    delete(tenant, old)
    return now + grace if stray - old else None
