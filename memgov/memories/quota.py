"""Keeps the tenant's memory counts. They change with the rows, under its lock, so are exact."""

from collections.abc import Mapping

from django.utils.translation import gettext as _

from memgov.core.errors import QuotaExceededError
from memgov.memories.models import COUNTED, State
from tenants.models import Tenant
from tenants.scope import locked_tenant


def full_error(tenant: Tenant) -> QuotaExceededError:
    return QuotaExceededError(
        _(
            "The quota of %(quota)s memories has no room for this. "
            "Run a sweep, decide on the review queue, or raise the quota."
        )
        % {"quota": f"{tenant.max_memories:,}"}
    )


def archive_full_error(tenant: Tenant) -> QuotaExceededError:
    return QuotaExceededError(
        _("The archive is limited to %(quota)s memories.") % {"quota": f"{tenant.max_archived:,}"}
    )


def archive_capacity_left(tenant: Tenant) -> int:
    return max(0, tenant.max_archived - tenant.archived_count)


def adjust_counts(changes: Mapping[str, int]) -> None:
    """Record how many memories each state gained or lost, refusing growth beyond a quota."""
    tenant = locked_tenant()
    counted = sum(changes.get(state, 0) for state in COUNTED)
    archived = changes.get(State.ARCHIVED, 0)
    if counted > 0 and tenant.memory_count + counted > tenant.max_memories:
        raise full_error(tenant)
    if archived > archive_capacity_left(tenant):
        raise archive_full_error(tenant)
    if counted or archived:
        tenant.memory_count += counted
        tenant.archived_count += archived
        tenant.save(update_fields=["memory_count", "archived_count"])
