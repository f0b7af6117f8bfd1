"""The end of the waiting period, and the record that repeats it after a restore."""

from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection
from django.db.models import Model
from django.utils import timezone

from memgov.audit.chain import timestamp
from memgov.audit.checkpoints import write_checkpoint
from memgov.audit.trail import record
from memgov.compliance.closing.close import is_held
from memgov.compliance.closing.models import Closure
from memgov.compliance.scrub import request_scrub
from memgov.core.sql import execute
from memgov.core.storage import stored_names
from memgov.memories.policy.current import policy_of
from memgov.memories.policy.models import Policy
from memgov.memories.sharing.consents import groups_of
from memgov.notifications.notices.notify import notify
from tenants.actors import Actor
from tenants.models import Tenant, TenantGroupPermission, TenantUserPermission
from tenants.scope import locked

# Holds a file for each closed tenant, named by its uid.
CLOSED = "closed"


def destroyed_models() -> list[type[Model]]:
    """Every table with a tenant, so that a new one is covered unless it says `outlives_tenant`."""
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
    request_scrub(tenant)


def close_if_due(tenant: Tenant) -> None:
    """A hold that was placed during the waiting period defers this until it is released."""
    with locked(tenant):
        if not Closure.objects.filter(destroy_at__lte=timezone.now(), closed_at=None).exists():
            return
        if is_held(tenant):
            notify("closing_held", Closure.objects.get().destroy_at)
            return
        _destroy(Actor.system(tenant, "closing"), replayed=False)
        # Before the commit, so that no tenant is ever closed without it.
        if not default_storage.exists(path := f"{CLOSED}/{tenant.uid}"):
            default_storage.save(path, ContentFile(timestamp(timezone.now()).encode()))
    write_checkpoint(tenant)


def replay_closings() -> None:
    """Close again what a restore brought back. A hold found now had been released by then."""
    closed = set(stored_names(CLOSED))
    for tenant in Tenant.objects.exclude(status=Tenant.Status.CLOSED):
        if str(tenant.uid) in closed:
            with locked(tenant):
                _destroy(Actor.system(tenant, "closing"), replayed=True)
