"""How long requests take. Each process adds its counts to Redis, so any of them can report all."""

import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import cache
from itertools import accumulate
from typing import cast

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from tenants.models import ApiKey, Tenant

Handler = Callable[[HttpRequest], HttpResponseBase]

# Upper bounds in seconds. One more bucket follows, for all that is slower.
BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)
MICROSECONDS = "microseconds"
SEND_AFTER_SECONDS = 1.0

_ROUTES = "memgov:latency"
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}

_unsent: Counter[tuple[str, str]] = Counter()
_lock = threading.Lock()


@cache
def _redis() -> Redis:
    return Redis.from_url(
        settings.REDIS_URL,
        decode_responses=True,
        socket_timeout=1,
        socket_connect_timeout=1,
        retry=Retry(NoBackoff(), 0),
    )


def _day_key(tenant: Tenant, days_ago: int = 0) -> str:
    return f"{_ROUTES}:{tenant.uid}:{timezone.now().date() - timedelta(days_ago)}"


def send() -> None:
    """While Redis is down, requests go uncounted."""
    with _lock:
        counts = _unsent.copy()
        _unsent.clear()
    with suppress(RedisError), _redis().pipeline() as pipeline:
        for (key, field), count in counts.items():
            pipeline.hincrby(key, field, count)
        for key in {key for key, _ in counts} - {_ROUTES}:
            pipeline.expire(key, timedelta(days=2))
        pipeline.execute()


def _note(request: HttpRequest, status: int, seconds: float) -> None:
    # The route's pattern, never the path, which can name a subject.
    route = f"/{request.resolver_match.route}" if request.resolver_match else "none"
    method = request.method if request.method in _METHODS else "other"
    labels, bucket = f"{method} {status // 100}xx {route}", bisect_left(BOUNDS, seconds)
    with _lock:
        if not _unsent:
            threading.Timer(SEND_AFTER_SECONDS, send).start()
        _unsent[_ROUTES, f"{bucket} {labels}"] += 1
        _unsent[_ROUTES, f"{MICROSECONDS} {labels}"] += round(seconds * 1e6)
        if isinstance(key := getattr(request, "auth", None), ApiKey):
            _unsent[_day_key(key.tenant), str(bucket)] += 1


def timed_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.perf_counter()
        response = get_response(request)
        _note(request, response.status_code, time.perf_counter() - started)
        return response

    return middleware


def _read(key: str) -> Counter[str]:
    stored = cast(dict[str, str], _redis().hgetall(key))
    return Counter({field: int(count) for field, count in stored.items()})


def cumulative(counts: Counter[str]) -> list[int]:
    return list(accumulate(counts[str(bucket)] for bucket in range(len(BOUNDS) + 1)))


def by_route() -> dict[tuple[str, ...], Counter[str]]:
    """For each method, class of status and route, its buckets and its MICROSECONDS."""
    routes: dict[tuple[str, ...], Counter[str]] = {}
    for field, count in _read(_ROUTES).items():
        part, *labels = field.split(" ", 3)
        routes.setdefault(tuple(labels), Counter())[part] = count
    return routes


def latency_of(tenant: Tenant) -> dict[str, float] | None:
    """Of its keys' requests today and yesterday, in UTC, as the bounds of their buckets."""
    try:
        totals = cumulative(_read(_day_key(tenant)) + _read(_day_key(tenant, 1)))
    except RedisError:
        return None

    def within(share: float) -> float:
        return BOUNDS[min(bisect_left(totals, share * totals[-1]), len(BOUNDS) - 1)]

    figures = {"requests": totals[-1], "p50_seconds": within(0.5), "p95_seconds": within(0.95)}
    return figures if totals[-1] else None
