"""What each start does about a restore, before anything is served."""

from contextlib import suppress
from typing import Any

from django.contrib.sessions.models import Session
from django.utils import timezone

from memgov.audit.chain import RESTORE, RESTORED, timestamp
from memgov.audit.checkpoints import checkpoints_of, write_checkpoint
from memgov.audit.signing import sign
from memgov.audit.trail import Entry, record_all
from memgov.audit.verifying import VerificationError
from memgov.compliance.closing.close import restart_waiting
from memgov.operations.recovery.models import PendingRestore
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import locked


def _abandoned_head(tenant: Tenant, restore: PendingRestore) -> dict[str, Any]:
    """The furthest that the chain is known to have reached. The old database may be lost."""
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
        facts = {
            "backup": restore.backup,
            "backup_made_at": restore.backup_made_at,
            "resumed": {"sequence": tenant.audit_sequence, "head": tenant.audit_head},
            "abandoned": _abandoned_head(tenant, restore),
        }
        statement = {**facts, "tenant": str(tenant.uid), "issued_at": timestamp(timezone.now())}
        record_all(actor, [Entry(RESTORED, data={**facts, "jws": sign(statement, kind=RESTORE)})])
        restart_waiting(actor=actor)
    write_checkpoint(tenant)


def record_restores() -> None:
    for restore in PendingRestore.objects.order_by("pk"):
        for tenant in Tenant.objects.order_by("pk"):
            _record_restore(tenant, restore)
        # Whoever signed out after the backup would be signed in again.
        Session.objects.all().delete()
        restore.delete()
