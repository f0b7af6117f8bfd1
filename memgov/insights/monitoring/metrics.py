"""The exposition. It is read from PostgreSQL and Redis, so every worker gives the same."""

from collections.abc import Iterator

from django.db import Error
from django.db.models import Count, Max, Min
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from redis import RedisError

from memgov.insights.health import recent_health
from memgov.insights.monitoring import latency
from memgov.jobs.models import UNFINISHED, Job, Pulse
from tenants.models import Tenant

# For each figure of a tenant's health, its metric and what that says.
_GAUGES = {
    "memories": ("memories", "Memories that count toward the quota."),
    "max_memories": ("max_memories", "The quota."),
    "recalls": ("recent_recalls", "Searches in the last 30 days."),
    "hit_rate": ("hit_ratio", "Share of those searches that found something of use."),
    "freshness": ("freshness_ratio", "Mean of 1 - age/TTL over memories that expire."),
    "contribution": ("contribution_ratio", "Share of searchable memories that were ever used."),
    "bytes_per_10k": ("per_10k_memories_bytes", "Content and metadata of 10,000 memories."),
    "regret_rate": ("regret_ratio", "Memories reported missing in 30 days, for each search."),
    "queue_size": ("review_queue_items", "Items that await review."),
    "queue_age_seconds": ("review_queue_age_seconds", "How long the oldest of them has waited."),
    "sweep_lag_seconds": ("sweep_lag_seconds", "How long the daily sweep is overdue."),
    "erasure_lag_seconds": ("erasure_lag_seconds", "Age of the oldest erasure still at work."),
}


def _tenants() -> Iterator[Metric]:
    tenants = Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan")
    readings = {tenant.slug: recent_health(tenant) for tenant in tenants.order_by("slug")}
    for figure, (name, meaning) in _GAUGES.items():
        gauge = GaugeMetricFamily(f"memgov_{name}", meaning, labels=["tenant"])
        for slug, reading in readings.items():
            if reading.get(figure) is not None:
                gauge.add_metric([slug], reading[figure])
        yield gauge


def _work() -> Iterator[Metric]:
    waiting = GaugeMetricFamily("memgov_unfinished_jobs", "Pending or running.", labels=["kind"])
    oldest = GaugeMetricFamily("memgov_oldest_job_seconds", "Of those.", labels=["kind"])
    kinds = Job.objects.filter(state__in=UNFINISHED).values_list("kind")
    for kind, count, first in kinds.annotate(Count("pk"), Min("created_at")):
        waiting.add_metric([kind], count)
        oldest.add_metric([kind], (timezone.now() - first).total_seconds())
    yield from (waiting, oldest)
    pulse = Pulse.objects.aggregate(at=Max("at"))["at"]
    yield GaugeMetricFamily(
        "memgov_scheduler_pulse_timestamp_seconds",
        "When a worker last finished a task of the scheduler's.",
        value=pulse.timestamp() if pulse else 0,
    )


def _requests() -> Iterator[Metric]:
    histogram = HistogramMetricFamily(
        "memgov_request_duration_seconds",
        "Until a response starts, in all web workers together.",
        labels=["method", "status", "route"],
    )
    bounds = [*map(str, latency.BOUNDS), "+Inf"]
    for labels, counts in sorted(latency.by_route().items()):
        buckets = list(zip(bounds, latency.cumulative(counts), strict=True))
        histogram.add_metric(labels, buckets, counts[latency.MICROSECONDS] / 1e6)
    yield histogram


class _Instance(Collector):
    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("memgov_dependency_up", "1 if it answers.", labels=["name"])
        for name, sources in {"database": (_tenants, _work), "broker": (_requests,)}.items():
            try:
                yield from [metric for source in sources for metric in source()]
            except (Error, RedisError):
                up.add_metric([name], 0)
            else:
                up.add_metric([name], 1)
        yield up


def exposition() -> bytes:
    return generate_latest(_Instance())
