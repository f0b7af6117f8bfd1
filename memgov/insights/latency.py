"""Measure how long requests take, by route and by tenant.

Under gunicorn, prometheus-client's multiprocess mode adds up the workers of one server. The counts
start from zero when that server starts.
"""

import os
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from itertools import accumulate

import prometheus_client
from django.http import HttpRequest, HttpResponseBase
from prometheus_client.core import Metric
from prometheus_client.multiprocess import MultiProcessCollector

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
