"""Plans: the limits that a tenant has unless it was given its own."""

from django.db import transaction
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import ConflictError
from memgov.core.validation import as_invalid_input
from tenants.actors import Actor
from tenants.models import Plan, Tenant


def save_plan(
    *,
    operator: str,
    plan: Plan | None = None,
    name: str,
    max_memories: int,
    requests_per_minute: int | None,
) -> Plan:
    """Make or change a plan. Each of its tenants finds the change in its own audit trail."""
    plan = plan or Plan()
    plan.name, plan.max_memories, plan.requests_per_minute = name, max_memories, requests_per_minute
    with as_invalid_input():
        plan.full_clean()
    with transaction.atomic():
        plan.save()
        for tenant in plan.tenants.exclude(status=Tenant.Status.CLOSED).order_by("pk"):
            record(
                Actor(tenant, operator, operator),
                "tenant.plan_changed",
                plan=name,
                max_memories=tenant.max_memories,
                requests_per_minute=requests_per_minute,
            )
    return plan


def delete_plan(*, plan: Plan) -> None:
    if plan.tenants.exists():
        raise ConflictError(_("Tenants are on this plan, so it cannot be deleted."), code="in_use")
    plan.delete()
