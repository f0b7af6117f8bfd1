"""Build the text of `/metrics`: tenants' health, jobs, request durations and dependencies."""

from collections.abc import Iterator

from django.db import Error
from django.db.models import Count, Max, Min
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from memgov.core.jobs.models import UNFINISHED, Job, Pulse
from memgov.insights import latency
from memgov.insights.health import recent_health
from tenants.models import Tenant

# For each figure of a tenant's health, the metric's name and help text.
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


def _tenant_metrics() -> Iterator[Metric]:
    tenants = Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan")
    readings = {tenant.slug: recent_health(tenant) for tenant in tenants.order_by("slug")}
    for figure, (name, meaning) in _GAUGES.items():
        gauge = GaugeMetricFamily(f"memgov_{name}", meaning, labels=["tenant"])
        for slug, reading in readings.items():
            if reading.get(figure) is not None:
                gauge.add_metric([slug], reading[figure])
        yield gauge


def _job_metrics() -> Iterator[Metric]:
    waiting = GaugeMetricFamily("memgov_unfinished_jobs", "Jobs not yet done.", labels=["kind"])
    oldest = GaugeMetricFamily("memgov_oldest_job_seconds", "Age of the oldest.", labels=["kind"])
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


class _InstanceCollector(Collector):
    def __init__(self, *, broker_is_up: bool) -> None:
        self._broker_is_up = broker_is_up

    def collect(self) -> Iterator[Metric]:
        up = GaugeMetricFamily("memgov_dependency_up", "1 if it answers.", labels=["name"])
        try:
            yield from [*_tenant_metrics(), *_job_metrics()]
        except Error:
            up.add_metric(["database"], 0)
        else:
            up.add_metric(["database"], 1)
        up.add_metric(["broker"], int(self._broker_is_up))
        yield from latency.request_durations()
        yield up


def exposition(*, broker_is_up: bool) -> bytes:
    """Return all metrics in Prometheus's text format."""
    return generate_latest(_InstanceCollector(broker_is_up=broker_is_up))
