"""The health check and the Prometheus endpoint."""

from functools import cache

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rest_framework.exceptions import NotAuthenticated

from memgov.api.errors import problem_for
from memgov.insights.metrics import exposition

TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"


def database_is_up() -> bool:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return False
    return True


@cache
def _broker() -> Redis:
    return Redis.from_url(
        settings.REDIS_URL, socket_timeout=1, socket_connect_timeout=1, retry=Retry(NoBackoff(), 1)
    )


def broker_is_up() -> bool:
    try:
        return bool(_broker().ping())
    except RedisError:
        return False


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Report health. Without the broker it is only degraded: requests work, and jobs wait."""
    database, broker = database_is_up(), broker_is_up()
    status = "down" if not database else "ok" if broker else "degraded"
    report = {"status": status, "database": database, "broker": broker}
    return JsonResponse(report, status=200 if database else 503)


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    """Serve the metrics to the operator's token. They name every tenant, so no API key will do."""
    scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
    token = settings.MEMGOV_METRICS_TOKEN
    if not (token and scheme.lower() == "bearer" and constant_time_compare(sent.strip(), token)):
        return problem_for(
            NotAuthenticated("Send the operator's MEMGOV_METRICS_TOKEN as a Bearer token.")
        )
    return HttpResponse(exposition(broker_is_up=broker_is_up()), content_type=TEXT_FORMAT)
