"""When a request must be answered, and reminding the officers of it."""

from calendar import monthrange
from datetime import datetime, timedelta

from django.utils import timezone

from memgov.compliance.models import Erasure, Regime
from memgov.notices.telling import notify
from memgov.policy.current import current_policy
from tenants.models import Tenant
from tenants.scope import locked

EXTENDABLE = (Regime.GDPR, Regime.CCPA)
CCPA_DAYS = 45
# Days before the deadline, the nearest first.
REMINDERS = (1, 7)


def _months_later(start: datetime, months: int) -> datetime:
    """The same day of the month, or the last day of a shorter one."""
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    day = min(start.day, monthrange(year, month + 1)[1])
    return start.replace(year=year, month=month + 1, day=day)


def deadline(regime: str, received_at: datetime, *, extended: bool = False) -> datetime:
    """Counted on the tenant's calendar."""
    policy = current_policy()
    start = received_at.astimezone(policy.zone)
    if regime == Regime.GDPR:
        return _months_later(start, 3 if extended else 1)
    if regime == Regime.CCPA:
        return start + timedelta(CCPA_DAYS * (2 if extended else 1))
    return start + timedelta(policy.erasure_deadline_days)


def remind_of_deadlines(tenant: Tenant) -> None:
    with locked(tenant):
        now = timezone.now()
        near = Erasure.objects.filter(closed_at=None, due_at__lte=now + timedelta(max(REMINDERS)))
        for erasure_id, due_at in near.values_list("pk", "due_at"):
            day = due_at.astimezone(current_policy().zone).date().isoformat()
            left = next(days for days in (0, *REMINDERS) if due_at <= now + timedelta(days))
            kind = "erasure_due" if left else "erasure_overdue"
            notify(kind, f"{erasure_id} {day} {left}", erasure=str(erasure_id), due=day)
