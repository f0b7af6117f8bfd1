"""Who may call: the key, its tenant's standing, and the rates of both."""

import threading
import time
from functools import cache

from django.conf import settings
from limits import RateLimitItemPerMinute
from limits.errors import StorageError
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import MovingWindowRateLimiter, RateLimiter
from redis.backoff import NoBackoff
from redis.retry import Retry
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed, NotAuthenticated, Throttled
from rest_framework.request import Request

from memgov.accounts.keys import find_key
from tenants.models import ApiKey

REDIS_TIMEOUT_SECONDS = 0.25
# How long Redis is left alone after it failed.
REDIS_PAUSE_SECONDS = 5.0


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


class _Limiter:
    """Counts in Redis. While that is down, each process counts by itself."""

    def __init__(self, url: str) -> None:
        storage = RedisStorage(
            f"redis+{url}" if url.startswith("unix:") else url,
            wrap_exceptions=True,
            socket_timeout=REDIS_TIMEOUT_SECONDS,
            socket_connect_timeout=REDIS_TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),  # type: ignore[arg-type]
        )
        self._shared = MovingWindowRateLimiter(storage)
        self._own = MovingWindowRateLimiter(MemoryStorage())
        # MemoryStorage's clean-up discards its locks, so they alone do not keep a count exact.
        self._own_lock = threading.Lock()
        # Zero while Redis answers.
        self._next_try = 0.0

    def wait(self, per_minute: int, name: str) -> float:
        """Count a request, or else say how many seconds it has to wait."""
        if (now := time.monotonic()) >= self._next_try:
            if self._next_try:  # the other threads do not wait for this try
                self._next_try = now + REDIS_PAUSE_SECONDS
            try:
                wait = _wait(self._shared, per_minute, name)
            except StorageError:
                self._next_try = time.monotonic() + REDIS_PAUSE_SECONDS
            else:
                self._next_try = 0.0
                return wait
        with self._own_lock:
            return _wait(self._own, per_minute, name)


@cache
def _shared() -> _Limiter:
    return _Limiter(settings.REDIS_URL)


def _wait(limiter: RateLimiter, per_minute: int, name: str) -> float:
    limit = RateLimitItemPerMinute(per_minute)
    if limiter.hit(limit, name):
        return 0
    return max(1, limiter.get_window_stats(limit, name).reset_time - time.time())


def check_rate(key: ApiKey) -> None:
    """The key's own limit comes first, so that what it refuses uses none of the plan's."""
    for holder, per_minute, name in (
        ("This key", key.requests_per_minute, key.pk),
        ("The plan", key.tenant.plan.requests_per_minute, key.tenant.uid),
    ):
        if per_minute is not None and (wait := _shared().wait(per_minute, str(name))):
            raise Throttled(wait, f"{holder} allows {per_minute:,} requests a minute.")
