"""When a request must be answered, and reminding the officers of it."""

from calendar import SATURDAY, monthrange
from datetime import date, datetime, time, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from memgov.compliance.models import Erasure, Regime
from memgov.memories.policy.current import current_policy
from memgov.notifications.notices.notify import notify
from tenants.models import Tenant
from tenants.scope import locked

EXTENDABLE = (Regime.GDPR, Regime.CCPA)
CCPA_DAYS = 45
CCPA_CONFIRMATION_DAYS = 10
PIPL_WORKING_DAYS = 15
# Days before the deadline, the nearest first.
REMINDERS = (1, 7)


def _months_later(start: date, months: int) -> date:
    """The same day of the month, or the last day of a shorter one."""
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    day = min(start.day, monthrange(year, month + 1)[1])
    return start.replace(year=year, month=month + 1, day=day)


def _working_days_later(day: date, days: int) -> date:
    """Count Monday to Friday. Public holidays count too, so the result is never too late."""
    while days:
        day += timedelta(1)
        days -= day.weekday() < SATURDAY
    return day


def _local_day(at: datetime) -> date:
    return at.astimezone(current_policy().zone).date()


def _end_of(day: date) -> datetime:
    return datetime.combine(day, time.max, current_policy().zone)


def deadline(regime: str, received_at: datetime, *, extended: bool = False) -> datetime:
    """Return the end of the last day to answer a request, in the tenant's time zone."""
    start = _local_day(received_at)
    if regime == Regime.GDPR:
        return _end_of(_months_later(start, 3 if extended else 1))
    if regime == Regime.CCPA:
        return _end_of(start + timedelta(CCPA_DAYS * (2 if extended else 1)))
    last = start + timedelta(current_policy().erasure_deadline_days)
    if regime == Regime.PIPL:
        last = min(last, _working_days_later(start, PIPL_WORKING_DAYS))
    return _end_of(last)


def confirmation_deadline(regime: str, received_at: datetime) -> datetime | None:
    """Return when the subject must have been told that the request arrived. Only CCPA asks."""
    if regime != Regime.CCPA:
        return None
    return _end_of(_working_days_later(_local_day(received_at), CCPA_CONFIRMATION_DAYS))


def _remind(requests: QuerySet[Erasure], field: str, due: str, overdue: str) -> None:
    now = timezone.now()
    today = _local_day(now)
    near = requests.filter(**{f"{field}__lte": _end_of(today + timedelta(max(REMINDERS)))})
    for erasure_id, due_at in near.values_list("pk", field):
        ahead = (days for days in REMINDERS if _local_day(due_at) <= today + timedelta(days))
        day, left = _local_day(due_at).isoformat(), 0 if due_at < now else next(ahead)
        kind = due if left else overdue
        notify(kind, f"{erasure_id} {day} {left}", erasure=str(erasure_id), due=day)


def remind_of_deadlines(tenant: Tenant) -> None:
    with locked(tenant):
        requests = Erasure.objects.filter(closed_at=None)
        _remind(requests, "due_at", "erasure_due", "erasure_overdue")
        unconfirmed = requests.filter(confirmed_at=None)
        _remind(unconfirmed, "confirm_by", "confirmation_due", "confirmation_overdue")
