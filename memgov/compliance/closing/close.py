"""Closes a tenant: the waiting period, the destruction of its data, and the evidence that stays."""

import json
from datetime import timedelta
from pathlib import Path

from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.models import Model
from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.chain import timestamp
from memgov.audit.checkpoints import checkpoints_of, write_checkpoint
from memgov.audit.export import export_events
from memgov.audit.signing import public_keys
from memgov.audit.trail import record
from memgov.compliance.closing.models import Closure
from memgov.compliance.models import Receipt
from memgov.compliance.receipts import receipt_document
from memgov.compliance.scrub import request_scrub
from memgov.core.errors import ConflictError, ForbiddenError, InvalidError
from memgov.core.sql import execute
from memgov.core.storage import media_folder, stored_names
from memgov.memories.models import Memory, Subject
from memgov.memories.policy.models import Policy, policy_of
from memgov.memories.sharing.consents import groups_of
from memgov.notifications.notices.notify import notify, withdraw
from memgov.retention.audit_expiry import audit_cutoff
from tenants.actors import Actor
from tenants.models import Tenant, TenantGroupPermission, TenantUserPermission
from tenants.roles import Role
from tenants.scope import locked, tenant_scope

WAITING_DAYS, MIN_DAYS, MAX_DAYS = 30, 1, 365

# The folder with a marker file for each closed tenant, to repeat the closing after a restore.
CLOSED = "closed"


def closure_of(tenant: Tenant) -> Closure | None:
    with tenant_scope(tenant):
        closure: Closure | None = Closure.objects.first()
        return closure


def is_held(tenant: Tenant) -> bool:
    """Return whether a legal hold covers any of the tenant's data."""
    with tenant_scope(tenant):
        return any(model.objects.filter(held=True).exists() for model in (Subject, Memory))


def _check_is_owner(actor: Actor) -> None:
    """Require an owner, also behind a key, so that an admin cannot bypass this by making one.

    A key made by an operator belongs to no member, and passes.
    """
    kind, _colon, user_id = actor.principal.partition(":")
    owners = actor.tenant.memberships.filter(role=Role.OWNER)
    if kind == "user" and not owners.filter(user_id=user_id).exists():
        raise ForbiddenError(_("Only an owner, or an owner's key, can decide on closing."))


def notify_of_closing(closure: Closure) -> None:
    notify("closing", closure.destroy_at, on=f"{closure.destroy_at:%Y-%m-%d %H:%M} UTC")


def begin_closing(*, actor: Actor, days: int = WAITING_DAYS) -> Closure:
    """Start the waiting period.

    Nothing is deleted yet, but keys can only export, audit and cancel.
    """
    if not MIN_DAYS <= days <= MAX_DAYS:
        raise InvalidError.of("days", _("Give from 1 to 365 days."))
    with locked(actor.tenant) as tenant:
        _check_is_owner(actor)
        if tenant.status not in (Tenant.Status.ACTIVE, Tenant.Status.SUSPENDED):
            raise ConflictError(_("This tenant is closing or closed."), code="wrong_state")
        if is_held(tenant):
            raise ConflictError(_("A legal hold is in force. Release it first."), code="held")
        closure: Closure = Closure.objects.create(
            requested_by=actor.id,
            waiting_days=days,
            destroy_at=timezone.now() + timedelta(days),
            status_before=tenant.status,
        )
        tenant.status = Tenant.Status.CLOSING
        tenant.save(update_fields=["status"])
        record(actor, "tenant.closing", destroy_at=timestamp(closure.destroy_at))
        notify_of_closing(closure)
        return closure


def cancel_closing(*, actor: Actor) -> None:
    with locked(actor.tenant) as tenant:
        _check_is_owner(actor)
        if tenant.status != Tenant.Status.CLOSING:
            raise ConflictError(_("This tenant is not closing."), code="wrong_state")
        closure = Closure.objects.get()
        tenant.status = closure.status_before
        tenant.save(update_fields=["status"])
        closure.delete()
        withdraw("closing")
        record(actor, "tenant.closing_cancelled")


def restart_waiting(*, actor: Actor) -> None:
    """Restart the waiting period after a restore.

    The closing may have been cancelled since the backup was made.
    """
    with locked(actor.tenant) as tenant:
        if tenant.status == Tenant.Status.CLOSING:
            closure = Closure.objects.get()
            closure.destroy_at = timezone.now() + timedelta(closure.waiting_days)
            closure.save(update_fields=["destroy_at"])
            record(actor, "tenant.closing", destroy_at=timestamp(closure.destroy_at))
            notify_of_closing(closure)


def destroyed_models() -> list[type[Model]]:
    """Return every model with a tenant, except those that set `outlives_tenant`.

    They are discovered, so a new one is covered.
    """
    return [
        model
        for model in apps.get_models()
        if hasattr(model, "tenant_id") and not getattr(model, "outlives_tenant", False)
    ]


def _destroy(actor: Actor, *, replayed: bool) -> None:
    tenant, now = actor.tenant, timezone.now()
    audit_days = policy_of(tenant).audit_days
    # Foreign keys are checked at the commit, so the order does not matter.
    tables = [connection.ops.quote_name(model._meta.db_table) for model in destroyed_models()]
    rows = sum(execute(f"DELETE FROM {table} WHERE tenant_id = %(tenant)s") for table in tables)
    for model in (TenantUserPermission, TenantGroupPermission):
        model.objects.filter(content_object=tenant).delete()
    groups_of(tenant).delete()
    if not Closure.objects.update(closed_at=now):
        Closure.objects.create(requested_by=actor.id, waiting_days=0, destroy_at=now, closed_at=now)
    record(actor, "tenant.closed", rows=rows, memories=tenant.memory_count, replayed=replayed)
    tenant.policy_id = Policy.objects.create(created_by=actor.id, audit_days=audit_days).pk
    tenant.status, tenant.wrapped_key = Tenant.Status.CLOSED, b""
    tenant.memory_count = tenant.archived_count = 0
    tenant.save()
    for name in stored_names(folder := media_folder(tenant.uid)):
        default_storage.delete(f"{folder}/{name}")
    request_scrub(tenant)


def close_if_due(tenant: Tenant) -> None:
    """Destroy the tenant's data if its waiting period is over.

    A hold that was placed meanwhile defers this until it is released.
    """
    with locked(tenant):
        if not Closure.objects.filter(destroy_at__lte=timezone.now(), closed_at=None).exists():
            return
        if is_held(tenant):
            notify("closing_held", Closure.objects.get().destroy_at)
            return
        _destroy(Actor.system(tenant, "closing"), replayed=False)
        # Write the marker before the commit, so that no tenant is closed without one.
        if not default_storage.exists(path := f"{CLOSED}/{tenant.uid}"):
            default_storage.save(path, ContentFile(timestamp(timezone.now()).encode()))
    write_checkpoint(tenant)


def replay_closings() -> None:
    """Close again the tenants that a restore brought back.

    Holds are ignored: any that the backup has were released before the closing.
    """
    closed = set(stored_names(CLOSED))
    for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED):
        if str(tenant.uid) in closed:
            with locked(tenant):
                _destroy(Actor.system(tenant, "closing"), replayed=True)


# The evidence that outlives a tenant


def expire_closed_receipts(tenant: Tenant) -> None:
    """Delete a closed tenant's expired receipts.

    An open tenant's are deleted with their requests, which a closed tenant no longer has.
    """
    with tenant_scope(tenant):
        if count := Receipt.objects.filter(issued_at__lt=audit_cutoff(tenant)).delete()[0]:
            record(Actor.system(tenant, "expiry"), "receipts.expired", receipts=count)


def write_evidence(*, actor: Actor, folder: Path) -> dict[str, int]:
    """Write the audit trail, receipts, checkpoints and public keys to a new folder.

    The files can be verified with no memgov running. Returns the numbers of receipts and
    checkpoints.
    """
    receipts, checkpoints = folder / "receipts", folder / "checkpoints"
    for new in (folder, receipts, checkpoints):
        new.mkdir(mode=0o700)
    (folder / "jwks.json").write_text(json.dumps(public_keys()))
    for checkpoint in checkpoints_of(actor.tenant):
        (checkpoints / Path(checkpoint.path).name).write_text(checkpoint.jws)
    with (folder / "audit.jsonl").open("w") as file:
        file.writelines(export_events(actor=actor))
    with tenant_scope(actor.tenant):
        for receipt in Receipt.objects.iterator():
            name = f"{receipt.erasure_id}-{receipt.number}.json"
            (receipts / name).write_text(json.dumps(receipt_document(receipt)))
    return {part.name: len(list(part.iterdir())) for part in (receipts, checkpoints)}
