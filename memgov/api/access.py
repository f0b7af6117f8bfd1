"""Who may call: the key, its tenant's standing, and its plan's rate."""

import time
from functools import cache

from django.conf import settings
from limits import RateLimitItemPerMinute
from limits.errors import StorageError
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import MovingWindowRateLimiter, RateLimiter
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated, Throttled
from rest_framework.request import Request

from memgov.accounts.keys import find_key
from tenants.models import ApiKey, Tenant

REDIS_TIMEOUT_SECONDS = 0.25

_in_process = MovingWindowRateLimiter(MemoryStorage())


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        scheme, _, secret = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise NotAuthenticated("Send the header `Authorization: Bearer KEY`.")
        key = find_key(secret.strip())
        if key is None:
            raise AuthenticationFailed("This key is unknown, expired or revoked.")
        return None, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


@cache
def _shared() -> RateLimiter:
    url: str = settings.REDIS_URL
    storage = RedisStorage(
        f"redis+{url}" if url.startswith("unix:") else url,
        wrap_exceptions=True,
        socket_timeout=REDIS_TIMEOUT_SECONDS,
        socket_connect_timeout=REDIS_TIMEOUT_SECONDS,
    )
    return MovingWindowRateLimiter(storage)


def _wait(limiter: RateLimiter, per_minute: int, name: str) -> float:
    limit = RateLimitItemPerMinute(per_minute)
    if limiter.hit(limit, name):
        return 0
    return max(1, limiter.get_window_stats(limit, name).reset_time - time.time())


def check_rate(tenant: Tenant) -> None:
    """While Redis is down, each process keeps the limit by itself."""
    per_minute = tenant.plan.requests_per_minute
    if per_minute is None:
        return
    try:
        wait = _wait(_shared(), per_minute, str(tenant.uid))
    except StorageError:
        wait = _wait(_in_process, per_minute, str(tenant.uid))
    if wait:
        raise Throttled(wait, f"The plan allows {per_minute:,} requests a minute.")
