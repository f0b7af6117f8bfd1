"""The times of a tenant's daily sweep and of its monthly audit of use, in its own time zone."""

from datetime import UTC, date, datetime, time, timedelta

from dateutil.relativedelta import relativedelta

from memgov.memories.policy.models import Policy
from memgov.retention.models import Stage, Sweep


def sweep_time(policy: Policy, day: date) -> datetime:
    """An hour that a clock change skips counts as the next; one that it repeats, as the first."""
    return datetime.combine(day, time(policy.sweep_hour), policy.zone).astimezone(UTC)


def latest_day(policy: Policy, now: datetime) -> date:
    today = now.astimezone(policy.zone).date()
    return today if sweep_time(policy, today) <= now else today - timedelta(days=1)


def next_sweep_after(policy: Policy, at: datetime) -> datetime:
    return sweep_time(policy, latest_day(policy, at) + timedelta(days=1))


def _month_of(policy: Policy, at: datetime) -> datetime:
    return datetime.combine(at.astimezone(policy.zone).date().replace(day=1), time(), policy.zone)


def audits_use(policy: Policy, now: datetime) -> bool:
    """The first sweep of each month looks for what nobody uses."""
    if policy.archive_unused_days is None:
        return False
    audits = Sweep.objects.filter(dry_run=False, audited_use=True, stage=Stage.FINISHED)
    return not audits.filter(planned_at__gte=_month_of(policy, now)).exists()


def next_audit_of_use(policy: Policy, sweep_at: datetime, now: datetime) -> datetime:
    """The first sweep, from the one at `sweep_at` on, that is such an audit."""
    month = _month_of(policy, sweep_at)
    is_next = sweep_at == next_sweep_after(policy, now)
    if sweep_at == sweep_time(policy, month.date()) or (is_next and audits_use(policy, sweep_at)):
        return sweep_at
    return sweep_time(policy, month.date() + relativedelta(months=1))
