import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from rest_framework.exceptions import Throttled

from memgov.accounts.keys import find_key
from memgov.api import views
from tenants.models import Plan
from tests.customer import Customer


def statuses(customer, count):
    return [customer.request("GET", "/usage").status_code for _ in range(count)]


@pytest.fixture
def silent_redis(settings):
    """A server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        settings.REDIS_URL = f"redis://127.0.0.1:{server.getsockname()[1]}"
        server.setblocking(False)
        views._shared.cache_clear()
        yield server
    views._shared.cache_clear()


def connections_to(server):
    count = 0
    with suppress(BlockingIOError):
        while True:
            server.accept()[0].close()
            count += 1
    return count


def test_what_a_keys_own_rate_refuses_uses_none_of_the_plans(acme):
    Plan.objects.update(requests_per_minute=4)
    slow = acme.with_key(requests_per_minute=2)
    assert statuses(slow, 5) == [200, 200, 429, 429, 429]
    assert slow.get("/usage", 429)["detail"].startswith("This key allows 2 requests a minute")
    assert statuses(acme, 3) == [200, 200, 429]


def test_a_key_cannot_make_a_faster_one(acme):
    made = acme.post("/keys", name="slow", scopes=["admin"], requests_per_minute=9)
    slow = Customer("acme", made["api_key"])
    for asked, given in ((None, 9), (50, 9), (3, 3)):
        child = slow.post("/keys", name="child", scopes=["admin"], requests_per_minute=asked)
        assert child["requests_per_minute"] == given
    acme.post("/keys", 400, name="never", scopes=["read"], requests_per_minute=0)


@pytest.mark.parametrize("redis_is_up", [True, False])
def test_the_count_is_exact_under_concurrency(acme, redis_is_up, request, monkeypatch):
    Plan.objects.update(requests_per_minute=150)
    keys = [find_key(acme.with_key(requests_per_minute=rate).secret) for rate in (20, None)]
    if redis_is_up:
        monkeypatch.setattr(views, "REDIS_TIMEOUT_SECONDS", 30)  # however busy the machine is
        views._shared.cache_clear()
    else:
        request.getfixturevalue("silent_redis")
    views._shared()

    def admitted(key):
        with suppress(Throttled):
            views.check_rate(key)
            return key.requests_per_minute
        return "refused"

    with ThreadPoolExecutor(16) as pool:
        counts = Counter(pool.map(admitted, keys * 200))
    assert counts == {20: 20, None: 130, "refused": 250}


def test_a_silent_redis_is_asked_once_and_again_only_after_a_pause(acme, silent_redis, monkeypatch):
    key = find_key(acme.with_key(requests_per_minute=100).secret)
    for _ in range(20):
        views.check_rate(key)
    assert connections_to(silent_redis) == 1
    later = views.time.monotonic() + views.REDIS_PAUSE_SECONDS
    monkeypatch.setattr(views.time, "monotonic", lambda: later)
    for _ in range(20):
        views.check_rate(key)
    assert connections_to(silent_redis) == 1
