"""Beginning and cancelling the waiting period. Nothing is deleted here."""

from datetime import timedelta

from django.utils import timezone
from django.utils.translation import gettext as _

from memgov.audit.chain import timestamp
from memgov.audit.trail import record
from memgov.compliance.closing.models import Closure
from memgov.core.errors import ConflictError, ForbiddenError, InvalidError
from memgov.memories.models import Memory, Subject
from memgov.notifications.notices.notify import notify, withdraw
from tenants.actors import Actor
from tenants.models import Tenant
from tenants.roles import Role
from tenants.scope import locked, tenant_scope

WAITING_DAYS, LEAST_DAYS, MOST_DAYS = 30, 1, 365


def closure_of(tenant: Tenant) -> Closure | None:
    with tenant_scope(tenant):
        closure: Closure | None = Closure.objects.first()
        return closure


def is_held(tenant: Tenant) -> bool:
    """Whether a legal hold covers anything of the tenant's."""
    with tenant_scope(tenant):
        return any(model.objects.filter(held=True).exists() for model in (Subject, Memory))


def _check_is_owner(actor: Actor) -> None:
    """An admin must not get round this by making a key. An operator's own key has no member."""
    kind, _colon, user_id = actor.principal.partition(":")
    owners = actor.tenant.memberships.filter(role=Role.OWNER)
    if kind == "user" and not owners.filter(user_id=user_id).exists():
        raise ForbiddenError(_("Only an owner, or an owner's key, can decide on closing."))


def announce(closure: Closure) -> None:
    notify("closing", closure.destroy_at, on=f"{closure.destroy_at:%Y-%m-%d %H:%M} UTC")


def begin_closing(*, actor: Actor, days: int = WAITING_DAYS) -> Closure:
    """From now on keys can only export, audit and cancel."""
    if not LEAST_DAYS <= days <= MOST_DAYS:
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
        announce(closure)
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
    """After a restore: the closing may have been cancelled since the backup was made."""
    with locked(actor.tenant) as tenant:
        if tenant.status == Tenant.Status.CLOSING:
            closure = Closure.objects.get()
            closure.destroy_at = timezone.now() + timedelta(closure.waiting_days)
            closure.save(update_fields=["destroy_at"])
            record(actor, "tenant.closing", destroy_at=timestamp(closure.destroy_at))
            announce(closure)
