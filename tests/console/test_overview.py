from datetime import date, timedelta

import pytest

from memgov.compliance.requests import remind_of_deadlines
from memgov.insights.notices import withdraw_ended_notices
from memgov.insights.trends.usage import record_usage, trend_of
from memgov.notifications.notices.models import Notice
from tests.console.support import Member, values_of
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
    (group,) = admin.get("overview").context["notices"]
    notice = group.latest
    assert notice.kind == "quota_near"
    assert "nearly full" not in admin.post("notice-dismiss", notice.pk).text


def test_the_quotas_notice_says_what_the_next_sweep_frees_and_ends_with_its_cause(acme, admin):
    acme.remember_many(81, importance=0.8, ttl_class="general", created_at=ago(days=30))
    acme.sweep()
    page = admin.get("overview")
    assert "The next sweep will free nothing. Then 21 will be waiting for a reviewer." in page.text
    kinds = [[notice.kind for notice, _ in group.notices] for group in page.context["notices"]]
    assert kinds == [["quota_near", "shortfall"], ["reviews_waiting"]]
    admin.post("review", action="approve", id=[item["id"] for item in acme.all("/queue")])
    assert admin.get("overview").context["notices"] == acme.all("/notices") == []


def test_a_requests_notice_ends_when_it_is_closed(acme, admin):
    received = {"subject": "ada", "regime": "gdpr", "received_at": ago(days=40)[:10]}
    page = admin.post("request-new", **values_of(admin.get("request-new")) | received)
    remind_of_deadlines(acme.tenant)
    assert "A request is overdue" in admin.text("overview")
    request = page.context["view"].kwargs["pk"]
    refusal = admin.get("request-refuse", request)
    admin.post("request-refuse", request, **dict.fromkeys(values_of(refusal), "Not who they say"))
    assert "A request is overdue" not in admin.text("overview")
    withdraw_ended_notices(acme.tenant)
    with acme.scope():
        assert Notice.objects.get().dismissed_at
