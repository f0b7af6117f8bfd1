from functools import cache

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry


def database_answers() -> bool:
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


def broker_answers() -> bool:
    try:
        return bool(_broker().ping())
    except RedisError:
        return False


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Without the broker, reads and writes go on and jobs wait."""
    database, broker = database_answers(), broker_answers()
    status = "down" if not database else "ok" if broker else "degraded"
    report = {"status": status, "database": database, "broker": broker}
    return JsonResponse(report, status=200 if database else 503)
