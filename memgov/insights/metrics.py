"""The Prometheus metrics: request latency, and figures read from PostgreSQL and Redis.

Under gunicorn, prometheus-client's multiprocess mode adds up the workers of one server. The request
counts start from zero when that server starts.
"""

import os
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate

import prometheus_client
from django.db import Error
from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from memgov.core.jobs.models import UNFINISHED, Job, Pulse
from memgov.core.jobs.status import QUEUES, schedules
from memgov.insights.health import health_of_all
from memgov.search.index.cache import LOOKUPS
from tenants.models import ApiKey, Tenant

Handler = Callable[[HttpRequest], HttpResponseBase]

# Upper bounds in seconds. A last bucket takes all that is slower.
BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
_BY_ROUTE = "memgov_request_duration_seconds"
_BY_TENANT = "memgov_tenant_requests"

_registry = prometheus_client.CollectorRegistry()
_by_route = prometheus_client.Histogram(
    _BY_ROUTE,
    "Time until a response starts, in all web workers of this server.",
    ["method", "status", "route"],
    buckets=BUCKETS,
    registry=_registry,
)
# Not exported. A counter stores only the buckets that a tenant has reached; a histogram stores all.
_by_tenant = prometheus_client.Counter(
    _BY_TENANT, "Requests in each latency bucket.", ["tenant", "bucket"], registry=_registry
)

_registry.register(LOOKUPS)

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
    "overdue_requests": ("overdue_requests", "Open erasure requests past their legal deadline."),
    "queue_size": ("review_queue_items", "Items that await review."),
    "queue_age_seconds": ("review_queue_age_seconds", "How long the oldest of them has waited."),
    "sweep_lag_seconds": ("sweep_lag_seconds", "How long the daily sweep is overdue."),
    "erasure_lag_seconds": ("erasure_lag_seconds", "Age of the oldest erasure still at work."),
}


def timed_requests(get_response: Handler) -> Handler:
    """Middleware that records the duration of each request."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        response = get_response(request)
        seconds = time.perf_counter() - started
        # The route's pattern, never the path, which can name a subject.
        route = f"/{request.resolver_match.route}" if request.resolver_match else "none"
        method = request.method if request.method in _METHODS else "other"
        _by_route.labels(method, f"{response.status_code // 100}xx", route).observe(seconds)
        if isinstance(key := getattr(request, "auth", None), ApiKey):
            _by_tenant.labels(key.tenant.uid, bisect_left(BUCKETS, seconds)).inc()
        return response

    return middleware


def _collect(name: str) -> list[Metric]:
    registry = _registry
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = prometheus_client.CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return [metric for metric in registry.collect() if metric.name == name]


def request_durations() -> list[Metric]:
    """Return the histogram of durations by method, status class and route."""
    # The workers' files have no histogram before the first request ends.
    return _collect(_BY_ROUTE) or list(_by_route.describe())


def latency_of(tenant: Tenant) -> dict[str, float] | None:
    """Return the count, median and 95th percentile of a tenant's requests, or None without any.

    The percentiles are rounded up to a bucket's bound.
    """
    counts = Counter[int]()
    for metric in _collect(_BY_TENANT):
        for sample in metric.samples:
            if sample.name.endswith("_total") and sample.labels["tenant"] == str(tenant.uid):
                counts[int(sample.labels["bucket"])] += int(sample.value)
    totals = list(accumulate(counts[bucket] for bucket in range(len(BUCKETS) + 1)))

    def percentile(share: float) -> float:
        return BUCKETS[min(bisect_left(totals, share * totals[-1]), len(BUCKETS) - 1)]

    if not totals[-1]:
        return None
    return {"requests": totals[-1], "p50_seconds": percentile(0.5), "p95_seconds": percentile(0.95)}


def _tenant_metrics() -> Iterator[Metric]:
    tenants = Tenant.objects.exclude(status=Tenant.Status.CLOSED).select_related("plan")
    tenants = tenants.order_by("slug")
    health_by_tenant = dict(zip((t.slug for t in tenants), health_of_all(tenants), strict=True))
    for figure, (name, meaning) in _GAUGES.items():
        gauge = GaugeMetricFamily(f"memgov_{name}", meaning, labels=["tenant"])
        for slug, health in health_by_tenant.items():
            if health.get(figure) is not None:
                gauge.add_metric([slug], health[figure])
        yield gauge


def _job_metrics() -> Iterator[Metric]:
    waiting = GaugeMetricFamily("memgov_unfinished_jobs", "Jobs not yet done.", labels=["kind"])
    oldest = GaugeMetricFamily("memgov_oldest_job_seconds", "Age of the oldest.", labels=["kind"])
    kinds = Job.objects.filter(state__in=UNFINISHED).values_list("kind")
    for kind, count, first in kinds.annotate(Count("pk"), Min("created_at")):
        waiting.add_metric([kind], count)
        oldest.add_metric([kind], (timezone.now() - first).total_seconds())
    yield from (waiting, oldest)
    heartbeat = Pulse.objects.aggregate(at=Max("at"))["at"]
    yield GaugeMetricFamily(
        "memgov_scheduler_pulse_timestamp_seconds",
        "When a worker last finished a task of the scheduler's.",
        value=heartbeat.timestamp() if heartbeat else 0,
    )
    workers = GaugeMetricFamily(
        "memgov_worker_pulse_timestamp_seconds", "The same, for each queue.", labels=["queue"]
    )
    runs = [(each.queue, each.last_run.timestamp()) for each in schedules() if each.last_run]
    for queue in QUEUES:
        workers.add_metric([queue], max((at for name, at in runs if name == queue), default=0))
    yield workers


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
        yield from request_durations()
        yield from _collect("memgov_index_cache_lookups") or LOOKUPS.describe()
        yield up


def exposition(*, broker_is_up: bool) -> bytes:
    """Return all metrics in Prometheus's text format."""
    return generate_latest(_InstanceCollector(broker_is_up=broker_is_up))
