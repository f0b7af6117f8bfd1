"""Restores the database from a backup, and records that at the next start."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from django.contrib.sessions.models import Session
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import ProgrammingError, connections
from django.db.migrations.loader import MigrationLoader
from django.db.models import Q
from django.utils import timezone
from psycopg import sql

from memgov.accounts.grants import end_all_grants
from memgov.audit import journal
from memgov.audit.chain import RESTORE, RESTORED, timestamp
from memgov.audit.checkpoints import checkpoints_of, write_checkpoint
from memgov.audit.models import Event
from memgov.audit.signing import sign
from memgov.audit.trail import Entry, record_all
from memgov.audit.verify import VerificationError
from memgov.compliance.closing.close import restart_waiting
from memgov.core.errors import ConflictError, InvalidError, UnavailableError
from memgov.core.storage import file_store
from memgov.media.recovery import restore_files
from memgov.operations.local.offline_database import database_only, revoke_other_roles_sql
from memgov.operations.local.roles import Urls
from memgov.operations.recovery import backup, journal_replay
from memgov.operations.recovery.backup import marker_of, require_home
from memgov.operations.recovery.models import PendingRestore
from tenants.actors import Actor
from tenants.keyring import LEDGER, unwrap
from tenants.models import Tenant
from tenants.roles import Role
from tenants.scope import locked, tenant_scope

_MARK_PENDING = sql.SQL(
    "INSERT INTO public.recovery_pendingrestore (backup, backup_made_at, heads) VALUES ({}, {}, {})"
)
_KEEP_ACCOUNT = sql.SQL(
    "UPDATE public.tenants_user SET password = {1}, is_operator = is_operator AND {2},"
    " is_active = is_active AND {3} WHERE email = {0}"
)
_DROP_FACTORS = sql.SQL(
    "DELETE FROM public.mfa_authenticator"
    " WHERE user_id IN (SELECT id FROM public.tenants_user WHERE email = ANY({}))"
)
_KEEP_FACTOR = sql.SQL(
    "INSERT INTO public.mfa_authenticator (user_id, type, data, created_at, last_used_at)"
    " SELECT id, {1}, {2}, {3}, {4} FROM public.tenants_user WHERE email = {0}"
)


@dataclass(frozen=True)
class Restored:
    """The result of a restore."""

    manifest: backup.Manifest
    tenants: int
    # The slugs of tenants that were made after the backup.
    lost: list[str]
    # The audit events of what was applied again, each with its tenant's slug.
    applied: list[dict[str, Any]]
    without_owner: list[str]


def _check_restorable(manifest: backup.Manifest, *, without_ledger: bool) -> None:
    known = set(map(".".join, MigrationLoader(None).disk_migrations))
    if manifest.format > backup.FORMAT or not known.issuperset(manifest.migrations):
        raise InvalidError("A newer memgov made this backup. Upgrade first. Nothing was changed.")
    if not without_ledger and not default_storage.exists(marker_of(manifest)):
        raise InvalidError(
            f"{file_store()}, which holds the erasure ledger, is missing or older than "
            "the backup, so erased people could come back. Put its newest copy in place or, if it "
            "is lost, pass --without-ledger. Nothing was changed."
        )


def _is_same_key(wrapped: bytes, other: bytes) -> bool:
    """Compare two wrapped keys. The master key may have been rotated between them."""
    try:
        return unwrap(wrapped) == unwrap(other)
    except UnavailableError:
        return False


def _existing_tenants(urls: Urls, manifest: backup.Manifest) -> dict[str, dict[str, Any]]:
    """Check that the database may be replaced, and return its tenants' audit heads by uid."""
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


def _save_journal() -> None:
    """Write what the database that is about to be replaced could not yet copy to the journal."""
    # It may be empty, or from a release without the journal.
    with suppress(ProgrammingError):
        for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED):
            journal.save_pending(tenant)


def _keep_accounts_sql(urls: Urls) -> list[sql.Composed]:
    """Return SQL that keeps passwords, second factors and lost rights, which no tenant owns."""
    with psycopg.connect(urls.application) as database:
        users = database.execute("SELECT email, password, is_operator, is_active FROM tenants_user")
        factors = database.execute(
            "SELECT email, type, data::text, factor.created_at, factor.last_used_at"
            " FROM mfa_authenticator factor JOIN tenants_user ON tenants_user.id = user_id"
        ).fetchall()
        return [
            *(_KEEP_ACCOUNT.format(*user) for user in users),
            _DROP_FACTORS.format([email for email, *_ in factors]),
            *(_KEEP_FACTOR.format(*factor) for factor in factors),
        ]


def _replayed_events(tenant: Tenant) -> list[dict[str, Any]]:
    with tenant_scope(tenant):
        restored = Event.objects.filter(action=RESTORED).latest("sequence")
        events = Event.objects.filter(sequence__gt=restored.sequence).filter(
            Q(actor=Actor.system(tenant, journal_replay.ACTOR).id, action__in=journal.ACTIONS)
            | Q(action__in=["erasure.replayed", "tenant.closed"])
        )
        return [{"tenant": tenant.slug, **e.document()} for e in events.order_by("sequence")]


def restore(path: Path, *, without_ledger: bool = False) -> Restored:
    """Replace the database with a backup, then repeat later erasures and revocations.

    The file store, which holds the ledger, is not replaced.
    """
    require_home()
    with backup.opened(path) as (manifest, dump, files):
        _check_restorable(manifest, without_ledger=without_ledger)
        with database_only() as urls:
            connections.close_all()
            before = _existing_tenants(urls, manifest)
            then = [
                _MARK_PENDING.format(manifest.id, manifest.made_at, json.dumps(before)),
                revoke_other_roles_sql(),
                *(_keep_accounts_sql(urls) if before else []),
            ]
            _save_journal()
            connections.close_all()
            backup.replace_database(urls.owner, dump, then=sql.SQL(";\n").join(then).as_bytes())
            # As at each start: it migrates, records the restore, and replays ledger and journal.
            call_command("prepare")
            restore_files(files)
            with psycopg.connect(urls.owner, autocommit=True) as database:
                database.execute("ANALYZE")
            tenants = {str(tenant.uid): tenant for tenant in Tenant.objects.order_by("slug")}
            applied = [event for tenant in tenants.values() for event in _replayed_events(tenant)]
            changed = {
                event["tenant"] for event in applied if event["action"].startswith("member.")
            }
            ownerless = Tenant.objects.filter(slug__in=changed).exclude(
                memberships__role=Role.OWNER
            )
            return Restored(
                manifest,
                tenants=len(tenants),
                lost=[tenant["slug"] for uid, tenant in before.items() if uid not in tenants],
                applied=applied,
                without_owner=[tenant.slug for tenant in ownerless],
            )


# Recording a restore at the next start


def _abandoned_head(tenant: Tenant, restore: PendingRestore) -> dict[str, Any]:
    """Return the latest known head of the audit chain. The old database may be lost."""
    known = [{"sequence": tenant.audit_sequence, "head": tenant.audit_head}]
    if replaced := restore.heads.get(str(tenant.uid)):
        known.insert(0, replaced)
    for latest in checkpoints_of(tenant)[-1:]:
        with suppress(VerificationError):
            known.append(latest.verified())
    furthest = max(known, key=lambda head: int(str(head["sequence"])))
    return {"sequence": furthest["sequence"], "head": furthest["head"]}


def _record_restore(tenant: Tenant, restore: PendingRestore) -> None:
    actor = Actor.system(tenant, "restore")
    with locked(tenant):
        details = {
            "backup": restore.backup,
            "backup_made_at": restore.backup_made_at,
            "resumed": {"sequence": tenant.audit_sequence, "head": tenant.audit_head},
            "abandoned": _abandoned_head(tenant, restore),
        }
        statement = {**details, "tenant": str(tenant.uid), "issued_at": timestamp(timezone.now())}
        record_all(actor, [Entry(RESTORED, data={**details, "jws": sign(statement, kind=RESTORE)})])
        restart_waiting(actor=actor)
    write_checkpoint(tenant)


def record_restores() -> None:
    """Record each pending restore in every tenant's audit trail, before anything is served."""
    for restore in PendingRestore.objects.order_by("pk"):
        for tenant in Tenant.objects.order_by("pk"):
            _record_restore(tenant, restore)
        # Whoever signed out after the backup would be signed in again.
        Session.objects.all().delete()
        end_all_grants()
        restore.delete()
