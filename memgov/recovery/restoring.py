"""Replacing the database. The stored files, which hold the ledger, stay as they are."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import connections
from django.db.migrations.loader import MigrationLoader
from psycopg import sql

from memgov.embedded.database import database_only
from memgov.embedded.roles import Urls
from memgov.recovery import archive, dumps
from memgov.recovery.backing_up import marker_of, require_home
from tenants.errors import ConflictError, InvalidError, UnavailableError
from tenants.keyring import LEDGER, unwrap
from tenants.models import Tenant
from tenants.storage import file_store

_MARK_PENDING = sql.SQL(
    "INSERT INTO public.recovery_pendingrestore (backup, backup_made_at, heads) VALUES ({}, {}, {})"
)


@dataclass(frozen=True)
class Restored:
    manifest: archive.Manifest
    tenants: int
    # The slugs of tenants that were made after the backup.
    lost: list[str]


def _check_fits(manifest: archive.Manifest, *, without_ledger: bool) -> None:
    known = set(map(".".join, MigrationLoader(None).disk_migrations))
    if manifest.format != archive.FORMAT or not known.issuperset(manifest.migrations):
        raise InvalidError("A newer memgov made this backup. Upgrade first. Nothing was changed.")
    if not without_ledger and not default_storage.exists(marker_of(manifest)):
        raise InvalidError(
            f"{file_store()}, which holds the erasure ledger, is missing or older than "
            "the backup, so erased people could come back. Put its newest copy in place or, if it "
            "is lost, pass --without-ledger. Nothing was changed."
        )


def _is_same_key(wrapped: bytes, other: bytes) -> bool:
    """The master key may have been rotated between the two."""
    try:
        return unwrap(wrapped) == unwrap(other)
    except UnavailableError:
        return False


def _present_tenants(urls: Urls, manifest: archive.Manifest) -> dict[str, dict[str, Any]]:
    """What is about to be replaced, after checking that it may be."""
    # An operator's own superuser or monitor may stay connected; memgov's processes may not.
    with psycopg.connect(urls.application) as database:
        if database.execute(
            """SELECT FROM pg_stat_activity WHERE datname = current_database()
            AND usename = current_user AND pid <> pg_backend_pid()"""
        ).rowcount:
            raise ConflictError("A memgov process is still using the database. Stop them all.")
        try:
            [(key,)] = database.execute(
                "SELECT wrapped_key FROM tenants_instancekey WHERE purpose = %s", [LEDGER]
            )
            rows = database.execute(
                "SELECT uid::text, slug, audit_sequence, audit_head FROM tenants_tenant"
            ).fetchall()
        except (psycopg.errors.UndefinedTable, ValueError):
            return {}
    if rows and not _is_same_key(key, bytes.fromhex(manifest.installation)):
        raise ConflictError(
            "This database holds the tenants of another installation. Restore into a new home."
        )
    return {uid: {"slug": slug, "sequence": at, "head": head} for uid, slug, at, head in rows}


def restore(path: Path, *, without_ledger: bool = False) -> Restored:
    require_home()
    with archive.opened(path) as (manifest, dump):
        _check_fits(manifest, without_ledger=without_ledger)
        with database_only() as urls:
            connections.close_all()
            before = _present_tenants(urls, manifest)
            pending = _MARK_PENDING.format(manifest.id, manifest.made_at, json.dumps(before))
            dumps.replace_database(urls.owner, dump, then=pending.as_bytes())
            # As at each start: it migrates, then records the restore and replays the ledger.
            call_command("prepare")
            with psycopg.connect(urls.owner, autocommit=True) as database:
                database.execute("ANALYZE")
            now = set(map(str, Tenant.objects.values_list("uid", flat=True)))
    return Restored(manifest, len(now), [t["slug"] for uid, t in before.items() if uid not in now])
