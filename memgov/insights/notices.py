"""Withdraws each notice whose cause has ended, however it ended."""

from collections.abc import Callable, Sequence
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from memgov.compliance.models import Erasure, Hold
from memgov.memories.models import Reason
from memgov.memories.policy.models import allowance, current_policy, threshold
from memgov.notifications.notices.models import Notice
from memgov.retention.models import Backup
from memgov.retention.review import open_items
from memgov.retention.sweep.schedule import count_near_age_limit
from tenants.models import Tenant
from tenants.scope import current_tenant, tenant_scope

# How long a notice stands that only reports what has happened.
REPORT_KEPT = timedelta(days=7)


def _request_needs(notice: Notice, request: Erasure) -> bool:
    if notice.kind == "text_matches":
        return bool(request.retained.get("undecided_match"))
    is_answer = notice.kind.startswith("erasure_")
    due = request.due_at if is_answer else request.confirm_by
    if due is None or request.closed_at or not (is_answer or request.awaits_confirmation):
        return False
    # An extension moves the deadline, and one that has passed gets a notice of its own.
    is_same_day = due.astimezone(current_policy().zone).date().isoformat() == notice.data["due"]
    return is_same_day and notice.kind.endswith("_overdue") == (due < timezone.now())


def _ended(notices: Sequence[Notice]) -> list[Notice]:
    tenant, policy = current_tenant(), current_policy()
    used, quota = tenant.memory_count, tenant.max_memories
    requests = Erasure.objects.in_bulk({n.data["erasure"] for n in notices if "erasure" in n.data})
    by_id = {str(pk): request for pk, request in requests.items()}
    sweeps = [notice.occasion for notice in notices if notice.kind == "deleted"]
    backups = Backup.objects.filter(sweep__in=sweeps).exclude(memory__reason=Reason.MAX_AGE)
    restorable = set(map(str, backups.values_list("sweep", flat=True).distinct()))

    def is_recent(notice: Notice) -> bool:
        return notice.created_at > timezone.now() - REPORT_KEPT

    stands: dict[str, Callable[[Notice], bool]] = {
        "quota_near": lambda _: used >= threshold(policy.trigger_at, quota),
        "shortfall": lambda _: used > allowance(policy.target_at, quota),
        "reviews_waiting": lambda _: open_items().exists(),
        "max_age_ahead": lambda _: count_near_age_limit() > 0,
        "closing_held": lambda _: Hold.objects.filter(released_at=None).exists(),
        "deleted": lambda notice: is_recent(notice) and notice.occasion in restorable,
        "archived": is_recent,
        "deleted_by_age": is_recent,
    }

    def still_stands(notice: Notice) -> bool:
        if "erasure" in notice.data:
            request = by_id.get(notice.data["erasure"])
            return request is not None and _request_needs(notice, request)
        return notice.kind not in stands or stands[notice.kind](notice)

    return [notice for notice in notices if not still_stands(notice)]


def standing_notices() -> QuerySet[Notice]:
    """Return the notices that nobody has dismissed, and whose cause remains."""
    waiting = Notice.objects.filter(dismissed_at=None)
    return waiting.exclude(pk__in=[notice.pk for notice in _ended(list(waiting.all()))])


def withdraw_ended_notices(tenant: Tenant) -> None:
    """Dismiss them for good, so that one does not come back with its cause."""
    with tenant_scope(tenant):
        ended = _ended(list(Notice.objects.filter(dismissed_at=None)))
        Notice.objects.filter(pk__in=[n.pk for n in ended]).update(dismissed_at=timezone.now())
