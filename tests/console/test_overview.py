from datetime import date, timedelta

import pytest

from memgov.insights.trends.usage import record_usage, trend_of
from tests.console.support import Member
from tests.customer import ago


def test_an_empty_tenant_is_shown_a_request_that_works(acme, admin):
    page = admin.text("overview")
    assert "/api/v1/memories" in page
    acme.call("POST", "/memories", page.partition("-d '")[2].partition("'")[0], status=201)
    assert "Write your first memory" not in admin.text("overview")


def test_the_counts_agree_with_the_api(acme, admin):
    acme.remember("Lapsed", expires_at=ago(days=1), ttl_class="task", importance=0.3)
    acme.remember("Guarded", protected=True, importance=1, ttl_class="preference")
    acme.act(acme.remember("Gone"), "discard")
    context = admin.get("overview").context
    assert dict(context["states"]) == acme.get("/usage")["by_state"]
    assert (context["backups"], context["memory_counts"].protected) == (1, 1)
    assert {n: count for n, count in enumerate(context["spread"].counts) if count} == {2: 1, 8: 1}


def test_the_spread_of_a_large_tenant_is_a_sample_scaled_to_its_size(acme, admin, monkeypatch):
    monkeypatch.setattr("memgov.insights.trends.usage.SAMPLE_SIZE", 35)
    acme.remember_many(70, importance=0.6)
    response = admin.get("overview")
    assert response.context["spread"].counts[4] == 70
    assert "From a sample" in response.text


@pytest.mark.parametrize(("deleted", "days_left"), [(0, 6), (20, 8)])
def test_the_projected_full_date_follows_writes_and_ignores_deletions(
    clock, acme, deleted, days_left
):
    memories = []
    for day in range(4):
        memories += acme.remember_many(10, f"day {day}")
        record_usage(acme.tenant)
        clock.shift(timedelta(days=day < 3))
    if deleted:
        for memory in memories[:deleted]:
            acme.act(memory, "discard")
    trend = trend_of(acme.tenant)
    assert (trend.growth, trend.full_on) == (10, date(2027, 3, 4) + timedelta(days_left))


def test_a_tenant_that_does_not_grow_never_fills(clock, acme):
    acme.remember("Alone")
    record_usage(acme.tenant)
    clock.shift(timedelta(days=1))
    assert trend_of(acme.tenant).full_on is None


def test_a_notice_shows_to_those_who_can_act_on_it_until_it_is_dismissed(acme, admin):
    acme.remember_many(80)
    assert "nearly full" not in Member(acme, "reviewer").text("overview")
    ((notice, *_),) = admin.get("overview").context["notices"]
    assert notice.kind == "quota_near"
    assert "nearly full" not in admin.post("notice-dismiss", notice.pk).text
