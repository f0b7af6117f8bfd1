from collections.abc import Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from memgov.console.frame.charts import Chart, Series, Threshold, spread_chart
from memgov.console.frame.views import TenantPage
from memgov.ingest.repair.flags import open_flags
from memgov.insights.trends.history import Trend, trend_of
from memgov.insights.trends.usage import take_census, value_spread
from memgov.knowledge.conflicts import open_conflicts
from memgov.memories.models import State, TtlClass
from memgov.memories.policy.current import current_policy
from memgov.memories.policy.models import Policy, allowance, threshold
from memgov.notifications.notices.kinds import KINDS
from memgov.notifications.notices.models import Notice
from memgov.notifications.notices.notify import dismiss_notices
from memgov.retention.models import Sweep
from memgov.retention.queue import open_items
from memgov.retention.sweep.calendar import next_sweep_after
from tenants.roles import Permission

SWEEPS_SHOWN = 5
MOST_DAYS_PROJECTED = 30
LEVELS = ("danger", "warning", "info")
# The page on which a notice is dealt with.
NOTICE_ROUTES = {
    "quota_near": "sweeps",
    "shortfall": "sweeps",
    "sweep_failed": "sweeps",
    "reviews_waiting": "review",
    "deleted": "backups",
    "archived": "sweeps",
    "max_age_ahead": "policy",
    "flags_raised": "repair",
    "closing_held": "holds",
}


def usage_chart(trend: Trend, policy: Policy, quota: int) -> Chart:
    readings, (today, now) = dict(trend.readings), trend.readings[-1]
    first = min(trend.readings[0][0], today - timedelta(weeks=1))
    ahead = min((trend.full_on - today).days, MOST_DAYS_PROJECTED) if trend.full_on else 0
    days = [first + timedelta(day) for day in range((today - first).days + ahead + 1)]
    series = [Series(_("In use"), [readings.get(day) for day in days])]
    if ahead:
        projected = [
            round(now + trend.growth * (d - today).days) if d >= today else None for d in days
        ]
        series.append(Series(_("Projected"), projected, dashed=True))
    return Chart(
        "line",
        _("Memories in use from day to day, against the quota"),
        [date_format(day, "MONTH_DAY_FORMAT") for day in days],
        series,
        [
            Threshold(_("Quota"), quota, "red"),
            Threshold(_("Relief starts"), threshold(policy.trigger_at, quota), "orange"),
            Threshold(_("Target"), allowance(policy.target_at, quota), "green"),
        ],
        top=quota,
    )


class Overview(TenantPage):
    template_name = "console/overview.html"
    title = gettext_lazy("Overview")

    def _as_of_now(self, notice: Notice, counts: Mapping[str, int]) -> str | None:
        """Bring its words up to date, and give the page on which it is dealt with."""
        if notice.kind in counts:
            notice.data["count"] = counts[notice.kind]
        if notice.kind == "quota_near":
            notice.data |= {
                "memories": self.tenant.memory_count,
                "max_memories": self.tenant.max_memories,
            }
        if request := notice.data.get("erasure"):
            notice.data["erasure"] = f"…{request[-8:]}"
            return self.url("request", request)
        return self.url(NOTICE_ROUTES[notice.kind]) if notice.kind in NOTICE_ROUTES else None

    def notices(self, counts: Mapping[str, int]) -> list[tuple[Notice, str | None, int]]:
        """The latest of each kind that is for this person, its page, and how many came before."""
        kinds = [
            name
            for name, kind in KINDS.items()
            if kind.audience in self.permissions and counts.get(name) != 0
        ]
        waiting = Notice.objects.filter(dismissed_at=None, kind__in=kinds)
        alike = dict(waiting.values_list("kind").annotate(Count("pk")))
        latest = waiting.order_by("kind", "-created_at").distinct("kind")
        ordered = sorted(latest, key=lambda notice: (LEVELS.index(notice.level), notice.kind))
        return [(n, self._as_of_now(n, counts), alike.get(n.kind, 1) - 1) for n in ordered]

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        tenant, policy = self.tenant, current_policy()
        census, spread, trend = take_census(), value_spread(), trend_of(tenant)
        quota, waiting = tenant.max_memories, open_items().count()
        counts = {"reviews_waiting": waiting, "flags_raised": open_flags(self.actor).count()}
        return super().get_context_data(
            census=census,
            is_empty=not census.by_state,
            total=census.by_class.total(),
            states=[(s, census.by_state[s]) for s in State if s != State.DELETED],
            classes=[(ttl_class, census.by_class[ttl_class]) for ttl_class in TtlClass],
            backups=census.by_state[State.DELETED],
            is_near=tenant.memory_count >= threshold(policy.trigger_at, quota),
            trend=trend,
            usage_chart=usage_chart(trend, policy, quota),
            spread=spread,
            spread_chart=spread_chart(spread.counts, policy),
            waiting=waiting,
            conflicts=open_conflicts(self.actor).count(),
            notices=self.notices(counts),
            sweeps=Sweep.objects.select_related("job").order_by("-created_at")[:SWEEPS_SHOWN],
            next_sweep=next_sweep_after(policy, timezone.now()),
            address=settings.MEMGOV_URL,
            **context,
        )


class DismissNotice(TenantPage):
    """With the earlier ones of its kind, which the overview folds into it."""

    http_method_names = ["post"]
    change_permission = Permission.MANAGE_POLICY
    changes_while_inactive = True

    def post(self, request: HttpRequest) -> HttpResponse:
        ids: list[UUID] = []
        if notice := Notice.objects.filter(pk=self.kwargs["pk"]).first():
            alike = Notice.objects.filter(kind=notice.kind, created_at__lte=notice.created_at)
            ids = list(alike.values_list("pk", flat=True))
        dismiss_notices(actor=self.actor, ids=ids)
        return self.redirect("overview")
