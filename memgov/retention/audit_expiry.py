"""Deletes the start of an audit chain once it is older than the policy's `audit_days`."""

from datetime import datetime, timedelta

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import connections, transaction
from django.utils import timezone

from memgov.audit.chain import EXPIRED
from memgov.audit.checkpoints import checkpoints_of
from memgov.audit.models import Event
from memgov.audit.trail import record
from memgov.core.errors import UnavailableError
from memgov.core.sql import fetch
from memgov.memories.policy.models import policy_of
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.scope import SETTING, tenant_scope

# A note that no event points to could never be found, and so never be erased.
_DROP = """
WITH expired AS (
    DELETE FROM audit_event WHERE tenant_id = %(tenant)s AND sequence <= %(through)s RETURNING note
)
DELETE FROM audit_note WHERE tenant_id = %(tenant)s AND id IN (
    SELECT note FROM expired
    EXCEPT SELECT note FROM audit_event WHERE tenant_id = %(tenant)s AND sequence > %(through)s
)
"""

# In SQL, since the packages that have these tables import this one.
_FIRST_HELD = """
SELECT min(sequence) FROM audit_event WHERE tenant_id = %(tenant)s AND (
    subject_digest IN (SELECT digest FROM memories_subject WHERE tenant_id = %(tenant)s AND held)
    OR memory IN (SELECT id FROM memories_memory WHERE tenant_id = %(tenant)s AND held)
)
"""


def audit_cutoff(tenant: Tenant) -> datetime:
    return timezone.now() - timedelta(policy_of(tenant).audit_days)


def _last_expired(tenant: Tenant) -> Event | None:
    """Return the last event of the chain's expired prefix.

    Clocks can step back, so filtering by `at` alone is not enough.
    """
    events = Event.objects.order_by("sequence")
    if kept := events.filter(at__gte=audit_cutoff(tenant)).first():
        events = events.filter(sequence__lt=kept.sequence)
    # A chain can only lose its start, so a legal hold keeps all that follows its first event.
    [(first_held,)] = fetch(_FIRST_HELD)
    if first_held is not None:
        events = events.filter(sequence__lt=first_held)
    last: Event | None = events.last()
    return last


def expire_events(tenant: Tenant) -> None:
    """Delete a tenant's expired audit events and checkpoints.

    An event first records the chain's new start, so it verifies before and after the deletion.
    """
    with tenant_scope(tenant):
        last = _last_expired(tenant)
        if last is None:
            return
        if "owner" not in settings.DATABASES:
            raise UnavailableError("Only the role in MEMGOV_OWNER_DATABASE_URL can expire events.")
        record(Actor.system(tenant, "expiry"), EXPIRED, through=last.sequence, head=last.hash)
    with transaction.atomic("owner"), connections["owner"].cursor() as cursor:
        # For an outside server whose owner role is bound by row security.
        cursor.execute("SELECT set_config(%s, %s, true)", [SETTING, str(tenant.pk)])
        cursor.execute(_DROP, {"tenant": tenant.pk, "through": last.sequence})
    for checkpoint in checkpoints_of(tenant):
        if checkpoint.sequence <= last.sequence and checkpoint.issued_at < audit_cutoff(tenant):
            default_storage.delete(checkpoint.path)
