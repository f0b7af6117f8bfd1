from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.template.defaultfilters import filesizeformat
from django.utils import timezone
from django.utils.timesince import timesince
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from memgov.console.frame.views import TenantPage
from memgov.insights.health import TARGETS, health_of
from memgov.insights.latency import latency_of


class Figure(NamedTuple):
    label: StrOrPromise
    shown: str | None
    meaning: StrOrPromise
    target: str = ""
    is_met: bool = False


def _span(seconds: int) -> str:
    now = timezone.now()
    return timesince(now - timedelta(seconds=seconds), now, depth=1)


class Health(TenantPage):
    template_name = "console/lab/health.html"
    title = _("Memory health")

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        read, latency = health_of(self.tenant), latency_of(self.tenant)

        def share(name: str, label: StrOrPromise, meaning: StrOrPromise, style: str) -> Figure:
            value, target = read[name], TARGETS.get(name)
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
                read["bytes_per_10k"] and filesizeformat(read["bytes_per_10k"]),
                _("Content and metadata, without the index."),
            ),
            Figure(
                _("Request latency"),
                f"≤ {1000 * latency['p95_seconds']:,.0f} ms" if latency else None,
                _("19 in 20 requests of your keys, since this server started."),
            ),
            Figure(
                _("Age of the queue"),
                _span(read["queue_age_seconds"]),
                _("The longest wait for a review."),
            ),
            Figure(
                _("Sweep lag"),
                _span(read["sweep_lag_seconds"]),
                _("How long the daily sweep is overdue."),
            ),
            Figure(
                _("Erasure lag"),
                _span(read["erasure_lag_seconds"]),
                _("The oldest erasure that is still at work."),
            ),
        ]
        return super().get_context_data(
            figures=figures,
            measured_at=datetime.fromisoformat(read["measured_at"]),
            lacks_feedback=read["recalls"] and not read["recalls_with_feedback"],
            **context,
        )
