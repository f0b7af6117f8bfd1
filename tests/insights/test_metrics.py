import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from django.test import Client
from django.urls import resolve
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from memgov.core.jobs.models import Pulse
from memgov.core.jobs.status import schedules
from tests.instances import Instance

SHIPPED = Path(__file__).parents[2] / "deploy" / "monitoring"
OPERATOR = {"Authorization": "Bearer operator-token"}


@pytest.fixture
def scrape(settings):
    settings.MEMGOV_METRICS_TOKEN = "operator-token"

    def read():
        return Client().get("/metrics", headers=OPERATOR).text

    return read


def value(text, name, **labels):
    samples = (s for family in text_string_to_metric_families(text) for s in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@pytest.mark.parametrize("token", ["", "operator-token"])
def test_only_the_operators_token_opens_the_metrics(acme, settings, token):
    settings.MEMGOV_METRICS_TOKEN = token
    for sent in ("", "Bearer ", "Bearer wrong", f"Bearer {acme.secret}", "Bearer é"):
        assert Client().get("/metrics", headers={"Authorization": sent}).status_code == 401

    assert Client().get("/metrics", headers=OPERATOR).status_code == (200 if token else 401)


def test_each_tenant_has_its_figures_and_no_path_is_a_label(acme, scrape):
    acme.remember_many(3, task="secret-errand")
    acme.post("/tasks/secret-errand/complete")
    text = scrape()

    assert value(text, "memgov_memories", tenant="acme") == 3
    assert 'memgov_memories{tenant="outsider"} 0' in text
    assert value(text, "memgov_dependency_up") == 2
    assert "/api/v1/tasks/" in text
    assert "secret-errand" not in text


def test_a_waiting_erasure_shows_as_lag(clock, acme, scrape):
    acme.remember("The kettle is blue", subject="ana")
    acme.post("/erasures", 202, subject="ana")
    clock.shift(90)

    assert value(scrape(), "memgov_erasure_lag_seconds", tenant="acme") == 90


def test_an_overdue_request_and_a_silent_queue_show(clock, acme, scrape):
    acme.post("/erasures", 202, subject="ana", regime="gdpr")
    clock.shift(40 * 86_400)
    erasing = next(each for each in schedules() if each.queue == "erasure")
    Pulse.objects.create(name=f"memgov.{erasing.name}", at=timezone.now())
    text, pulse = scrape(), "memgov_worker_pulse_timestamp_seconds"

    assert value(text, "memgov_overdue_requests", tenant="acme") == 1
    assert value(text, pulse, queue="erasure") == pytest.approx(timezone.now().timestamp())
    assert f'{pulse}{{queue="default"}} 0' in text


def test_the_alert_on_slow_searches_covers_each_entry_point():
    [routes] = re.findall(r'route=~"(.+?)"', (SHIPPED / "alerts.yml").read_text())
    for path in ("/api/v1/search", "/mem0/v3/memories/search", "/mem0/v2/memories/search", "/mcp"):
        assert re.fullmatch(routes, f"/{resolve(path).route}")


@pytest.mark.parametrize("file", ["alerts.yml", "grafana.json"])
def test_the_shipped_files_name_only_metrics_that_exist(acme, scrape, file):
    named = set(re.findall(r"memgov_\w+", (SHIPPED / file).read_text()))
    exposed = set(re.findall(r"^# TYPE (\w+)", scrape(), re.MULTILINE))

    assert len(named) > 10
    assert {re.sub("_(bucket|count)$", "", name) for name in named} <= exposed


@pytest.mark.slow
def test_every_web_worker_reports_the_requests_of_all():
    environment = {"MEMGOV_METRICS_TOKEN": "operator-token", "MEMGOV_WEB_WORKERS": "3"}
    with Instance(environment=environment) as instance, ThreadPoolExecutor(8) as pool:
        key = {"Authorization": f"Bearer {instance.run_json('create_tenant', 'acme')['api_key']}"}
        list(pool.map(lambda _: httpx.get(f"{instance.url}/api/v1/usage", headers=key), range(60)))

        def counted(_=None):
            text = httpx.get(f"{instance.url}/metrics", headers=OPERATOR, timeout=30).text
            return value(text, "memgov_request_duration_seconds_count", route="/api/v1/usage")

        deadline = time.monotonic() + 30
        while counted() < 60 and time.monotonic() < deadline:
            time.sleep(0.2)

        assert set(pool.map(counted, range(12))) == {60}
