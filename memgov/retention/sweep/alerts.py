"""Telling admins what is about to happen."""

from datetime import date, timedelta

from django.utils import timezone

from memgov.memories.guards import frozen
from memgov.memories.models import State
from memgov.memories.policy.current import current_policy
from memgov.memories.visibility import unconcealed
from memgov.notifications.notices.notify import notify, withdraw

AGE_WARNING = timedelta(weeks=2)


def local_today() -> date:
    return timezone.localdate(timezone=current_policy().zone)


def warn_of_age(occasion: object) -> None:
    limit, count = current_policy().max_age_days, 0
    if limit is not None:
        # A day more, because the next warning comes with tomorrow's sweep.
        horizon = timezone.now() + AGE_WARNING + timedelta(days=1)
        ageing = unconcealed().filter(created_at__lt=horizon - timedelta(limit))
        count = ageing.exclude(state=State.DELETED).exclude(frozen()).count()
    if count:
        by = timezone.localdate(horizon, current_policy().zone) + timedelta(days=1)
        notify("max_age_ahead", occasion, count=count, by=by.isoformat())
    else:
        withdraw("max_age_ahead")
