"""The home page, a tenant's overview, and the health of its memory."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import filesizeformat
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.timesince import timesince
from django.utils.translation import gettext, gettext_lazy
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.console.frame import navigation
from memgov.console.frame.components import Chart, Series, Threshold, spread_chart
from memgov.console.frame.views import LAST_TENANT, Page, TenantPage
from memgov.console.pages.retention import shortfall_reasons
from memgov.ingest.repair.flags import open_flags
from memgov.insights.health import TARGETS, health_of
from memgov.insights.metrics import latency_of
from memgov.insights.notices import standing_notices
from memgov.insights.trends.usage import Trend, count_memories, trend_of, value_histogram
from memgov.knowledge.conflicts import open_conflicts
from memgov.memories.models import State, TtlClass
from memgov.memories.policy.models import Policy, allowance, current_policy, threshold
from memgov.notifications.notices.models import KINDS, Notice
from memgov.notifications.notices.notify import dismiss_notices
from memgov.retention.forecast.sweeps import next_plan, next_sweep_time
from memgov.retention.models import Sweep
from memgov.retention.restore import restorable_backups
from memgov.retention.review import open_items
from memgov.retention.sweep.schedule import count_near_age_limit
from tenants.roles import Permission

MAX_SWEEPS_SHOWN = 5
MAX_DAYS_PROJECTED = 30
LEVELS = ("danger", "warning", "info")
# These kinds only report what has happened. The others ask for a person.
REPORTS = ("deleted", "archived", "deleted_by_age")
# The notices of one topic share a line, under the most urgent of them.
TOPICS = {
    **dict.fromkeys(("quota_near", "shortfall"), "quota"),
    **dict.fromkeys(("erasure_due", "erasure_overdue", "text_matches"), "requests"),
    **dict.fromkeys(("confirmation_due", "confirmation_overdue"), "requests"),
    **dict.fromkeys(("closing", "closing_held"), "closing"),
    **dict.fromkeys(REPORTS, "reports"),
}
# The page that each kind of notice links to.
NOTICE_ROUTES = {
    "quota_near": "upcoming",
    "shortfall": "sweeps",
    "sweep_failed": "sweeps",
    "reviews_waiting": "review",
    "deleted": "backups",
    "archived": "sweeps",
    "max_age_ahead": "upcoming",
    "flags_raised": "repair",
    "closing_held": "holds",
}


class Home(Page):
    """Redirects to the tenant that the user last visited."""

    template_name = "console/home.html"
    title = _("Welcome")

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if slugs := [membership.tenant.slug for membership in self.memberships]:
            last = request.session.get(LAST_TENANT)
            return self.redirect("overview", last if last in slugs else slugs[0])
        if sections := navigation.sections_for((), operator=self.user.is_operator):
            return self.redirect(sections[0].entries[0].route)
        return super().get(request)


def usage_chart(trend: Trend, policy: Policy, quota: int) -> Chart:
    readings, (today, now) = dict(trend.readings), trend.readings[-1]
    first = min(trend.readings[0][0], today - timedelta(weeks=1))
    ahead = min((trend.full_on - today).days, MAX_DAYS_PROJECTED) if trend.full_on else 0
    days = [first + timedelta(day) for day in range((today - first).days + ahead + 1)]
    series = [Series(gettext("In use"), [readings.get(day) for day in days])]
    if ahead:
        projected = [
            round(now + trend.growth * (d - today).days) if d >= today else None for d in days
        ]
        series.append(Series(gettext("Projected"), projected, dashed=True))
    return Chart(
        "line",
        gettext("Memories in use from day to day, against the quota"),
        [date_format(day, "MONTH_DAY_FORMAT") for day in days],
        series,
        [
            Threshold(gettext("Quota"), quota, "red"),
            Threshold(gettext("Relief starts"), threshold(policy.trigger_at, quota), "orange"),
            Threshold(gettext("Target"), allowance(policy.target_at, quota), "green"),
        ],
        top=quota,
    )


class NoticeGroup(NamedTuple):
    """Notices on one topic, each with its URL, the most urgent first."""

    notices: list[tuple[Notice, str | None]]
    is_report: bool
    # What the next sweep will do about it.
    forecast: str

    @property
    def latest(self) -> Notice:
        return max((notice for notice, _url in self.notices), key=lambda n: n.created_at)


def _quota_forecast() -> str:
    plan = next_plan()
    freed, waiting = (
        plan.usage_before - plan.usage_after,
        plan.shortfall_reasons.get("awaiting_review"),
    )
    forecast = gettext("The next sweep will free nothing.")
    if freed:
        forecast = gettext("The next sweep will free %(count)s.") % {"count": f"{freed:,}"}
    if waiting:
        forecast += " " + gettext("Then %(count)s will be waiting for a reviewer.") % {
            "count": f"{waiting:,}"
        }
    elif plan.shortfall_reasons:
        cause, count = shortfall_reasons(plan.shortfall_reasons)[0]
        forecast += f" {cause}: {count:,}."
    return forecast


class Overview(TenantPage):
    template_name = "console/overview.html"
    title = gettext_lazy("Overview")
    # Every member arrives here, and `get` sends an analyst on.
    permission = None

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if Permission.VIEW not in self.permissions:
            return self.redirect("statistics")
        return super().get(request)

    def _refresh_notice(self, notice: Notice, counts: Mapping[str, int]) -> str | None:
        """Update the notice's numbers, and return the URL that it links to."""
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

    def notices(self, counts: Mapping[str, int]) -> list[NoticeGroup]:
        """Return the notices that the user can act on, grouped by topic."""
        kinds = [
            name
            for name, kind in KINDS.items()
            if kind.audience in self.permissions and counts.get(name) != 0
        ]
        latest_first = standing_notices().filter(kind__in=kinds).order_by("-created_at")
        # A request gets a reminder at each step towards its deadline. Only the latest matters.
        latest: dict[tuple[str, str], Notice] = {}
        for notice in latest_first:
            latest.setdefault((notice.kind, notice.data.get("erasure", notice.occasion)), notice)
        groups = defaultdict(list)
        for notice in sorted(latest.values(), key=lambda n: (LEVELS.index(n.level), n.kind)):
            topic = TOPICS.get(notice.kind, notice.kind)
            groups[topic].append((notice, self._refresh_notice(notice, counts)))
        return [
            NoticeGroup(notices, topic == "reports", _quota_forecast() if topic == "quota" else "")
            for topic, notices in groups.items()
        ]

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        tenant, policy = self.tenant, current_policy()
        memory_counts, spread, trend = count_memories(), value_histogram(), trend_of(tenant)
        quota, waiting = tenant.max_memories, open_items().count()
        counts = {
            "reviews_waiting": waiting,
            "flags_raised": open_flags(self.actor).count(),
            "max_age_ahead": count_near_age_limit(),
        }
        groups = self.notices(counts)
        return super().get_context_data(
            memory_counts=memory_counts,
            is_empty=not memory_counts.by_state,
            total=memory_counts.by_class.total(),
            states=[(s, memory_counts.by_state[s]) for s in State if s != State.DELETED],
            classes=[(ttl_class, memory_counts.by_class[ttl_class]) for ttl_class in TtlClass],
            backups=restorable_backups().count(),
            is_near=tenant.memory_count >= threshold(policy.trigger_at, quota),
            trend=trend,
            usage_chart=usage_chart(trend, policy, quota),
            spread=spread,
            spread_chart=spread_chart(spread.counts, policy),
            waiting=waiting,
            conflicts=open_conflicts(self.actor).count(),
            notices=[group for group in groups if not group.is_report],
            reports=[group for group in groups if group.is_report],
            sweeps=Sweep.objects.select_related("job").order_by("-created_at")[:MAX_SWEEPS_SHOWN],
            next_sweep=next_sweep_time(policy),
            address=settings.MEMGOV_URL,
            **context,
        )


class DismissNotice(TenantPage):
    """Dismisses a notice and the earlier ones of its topic, which the overview groups with it."""

    http_method_names = ["post"]
    change_permission = Permission.MANAGE_POLICY
    changes_while_inactive = True

    def post(self, request: HttpRequest) -> HttpResponse:
        ids: list[UUID] = []
        if notice := Notice.objects.filter(pk=self.kwargs["pk"]).first():
            topic = TOPICS.get(notice.kind)
            kinds = [kind for kind in TOPICS if TOPICS[kind] == topic] or [notice.kind]
            same_topic = Notice.objects.filter(kind__in=kinds, created_at__lte=notice.created_at)
            ids = list(same_topic.values_list("pk", flat=True))
        dismiss_notices(actor=self.actor, ids=ids)
        return self.redirect("overview")


class Figure(NamedTuple):
    label: StrOrPromise
    value_text: str | None
    meaning: StrOrPromise
    target: str = ""
    is_met: bool = False


def _duration(seconds: int) -> str:
    now = timezone.now()
    return timesince(now - timedelta(seconds=seconds), now, depth=1)


class Health(TenantPage):
    template_name = "console/lab/health.html"
    title = _("Memory health")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        health, latency = health_of(self.tenant), latency_of(self.tenant)

        def share(name: str, label: StrOrPromise, meaning: StrOrPromise, style: str) -> Figure:
            value, target = health[name], TARGETS.get(name)
            if value is None:
                return Figure(label, None, meaning)
            aim = format(target, style) if target else ""
            return Figure(label, format(value, style), meaning, aim, value >= (target or 0))

        figures = [
            share(
                "hit_rate",
                _("Hit rate"),
                _("Searches in 30 days that found something of use."),
                ".0%",
            ),
            share(
                "freshness",
                _("Freshness"),
                _("How much of their time to live is left, for memories that expire."),
                ".2f",
            ),
            share("contribution", _("Contribution"), _("Memories that an answer has used."), ".0%"),
            share(
                "regret_rate",
                _("Regret"),
                _("Memories reported missing in 30 days, for each search."),
                ".1%",
            ),
            Figure(
                _("Size of 10,000 memories"),
                health["bytes_per_10k"] and filesizeformat(health["bytes_per_10k"]),
                _("Content and metadata, without the index."),
            ),
            Figure(
                _("Request latency"),
                f"≤ {1000 * latency['p95_seconds']:,.0f} ms" if latency else None,
                _("19 in 20 requests of your keys, since this server started."),
            ),
            Figure(
                _("Age of the queue"),
                _duration(health["queue_age_seconds"]),
                _("The longest wait for a review."),
            ),
            Figure(
                _("Sweep lag"),
                _duration(health["sweep_lag_seconds"]),
                _("How long the daily sweep is overdue."),
            ),
            Figure(
                _("Erasure lag"),
                _duration(health["erasure_lag_seconds"]),
                _("The oldest erasure that is still at work."),
            ),
        ]
        return super().get_context_data(
            figures=figures,
            measured_at=datetime.fromisoformat(health["measured_at"]),
            lacks_feedback=health["recalls"] and not health["recalls_with_feedback"],
            **context,
        )
