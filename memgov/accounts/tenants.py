"""The operator's services: tenants, plans and other operators.

An `operator` argument that is a string is an actor's id.
"""

from django.db import transaction
from django.utils.translation import gettext as _

from memgov.audit.trail import record
from memgov.core.errors import ConflictError, as_invalid_input
from memgov.memories.policy.models import Policy
from tenants.actors import Actor
from tenants.keyring import new_wrapped_key
from tenants.models import Plan, Tenant, User
from tenants.scope import locked

DEFAULT_PLAN = "unmetered"
DEFAULT_QUOTA = 100_000


def set_operator(*, user: User, operator: bool) -> None:
    """Grant or revoke the right to run the installation. It grants nothing inside a tenant."""
    user.is_operator = operator
    user.save(update_fields=["is_operator"])


def operator_id(user: User) -> str:
    return f"operator:{user.pk}"


def as_operator(user: User, tenant: Tenant) -> Actor:
    """Return an actor that the tenant's audit trail can tell apart from its own members."""
    return Actor(tenant, operator_id(user), operator_id(user))


def save_plan(
    *,
    operator: str,
    plan: Plan | None = None,
    name: str,
    max_memories: int,
    requests_per_minute: int | None,
    max_media_bytes: int | None = None,
) -> Plan:
    """Create or change a plan, and record that in the audit trail of each tenant on it.

    A plan has the limits that apply unless a tenant was given its own.
    """
    plan = plan or Plan()
    plan.name, plan.max_memories, plan.requests_per_minute = name, max_memories, requests_per_minute
    if max_media_bytes is not None:
        plan.max_media_bytes = max_media_bytes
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
                max_media_bytes=plan.max_media_bytes,
                requests_per_minute=requests_per_minute,
            )
    return plan


def delete_plan(*, plan: Plan) -> None:
    if plan.tenants.exists():
        raise ConflictError(_("Tenants are on this plan, so it cannot be deleted."), code="in_use")
    plan.delete()


def default_plan() -> Plan:
    limits = {"max_memories": DEFAULT_QUOTA}
    return Plan.objects.get_or_create(name=DEFAULT_PLAN, defaults=limits)[0]


def create_tenant(
    *,
    slug: str,
    name: str = "",
    plan: Plan | None = None,
    max_memories: int | None = None,
    operator: str = "system:command",
) -> Tenant:
    with transaction.atomic():
        if Tenant.objects.filter(slug__iexact=slug).exists():
            taken = _("A tenant called %(slug)s exists already.") % {"slug": slug}
            raise ConflictError(taken, code="slug_taken", errors={"slug": [taken]})
        tenant = Tenant(
            slug=slug,
            name=name or slug,
            plan=plan or default_plan(),
            memory_quota=max_memories,
            wrapped_key=new_wrapped_key(),
        )
        with as_invalid_input():
            tenant.full_clean(exclude=["policy_id"])
        tenant.save()
        with locked(tenant):
            tenant.policy_id = Policy.objects.create(created_by=operator).pk
            tenant.save(update_fields=["policy_id"])
            record(
                Actor(tenant, operator, operator),
                "tenant.created",
                plan=tenant.plan.name,
                max_memories=tenant.max_memories,
            )
    return tenant


def set_quota(
    *, actor: Actor, plan: Plan, max_memories: int | None = None, max_archived: int | None = None
) -> Tenant:
    """Set the tenant's plan and quotas.

    An empty quota follows the plan. One below current usage rejects writes until sweeps make room.
    """
    with locked(actor.tenant) as tenant:
        tenant.plan, tenant.memory_quota, tenant.archive_quota = plan, max_memories, max_archived
        with as_invalid_input():
            tenant.clean_fields()
        tenant.save(update_fields=["plan", "memory_quota", "archive_quota"])
        record(
            actor,
            "tenant.quota_changed",
            plan=plan.name,
            max_memories=tenant.max_memories,
            max_archived=tenant.max_archived,
        )
        return tenant


def set_suspended(*, actor: Actor, suspended: bool) -> Tenant:
    """Suspend or resume the tenant.

    While it is suspended, its keys are rejected and its sweeps pause. Nothing is deleted.
    """
    with locked(actor.tenant) as tenant:
        if tenant.status not in (Tenant.Status.ACTIVE, Tenant.Status.SUSPENDED):
            raise ConflictError(f"This tenant is {tenant.status}.", code="wrong_state")
        tenant.status = Tenant.Status.SUSPENDED if suspended else Tenant.Status.ACTIVE
        tenant.save(update_fields=["status"])
        record(actor, "tenant.suspended" if suspended else "tenant.resumed")
        return tenant
