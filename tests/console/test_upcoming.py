from datetime import timedelta

from memgov.retention.forecast import sweeps
from memgov.retention.forecast.outlook import forget_old_outlook
from memgov.retention.models import UpcomingChange
from tests.customer import ago, run_jobs


def totals(admin):
    return {outcome: n for outcome, n, _ in admin.get("upcoming").context["totals"] if n}


def errands(customer):
    return customer.remember_many(3, ttl_class="task", importance=0.2, created_at=ago(days=29))


def test_each_day_leads_to_its_memories_which_can_be_kept_or_protected(clock, acme, admin):
    kept, protected, left = errands(acme)
    assert totals(admin) == {"demoted": 3, "deleted": 3, "purged": 3}
    days = [day.isoformat() for day, _ in admin.get("upcoming").context["days"]]
    assert days == ["2027-03-03", "2027-03-24", "2027-03-31"]
    assert len(admin.csv("upcoming-list", day=days[1], outcome="deleted")) == 3
    assert admin.csv("upcoming-list", day=days[0], outcome="deleted") == []

    admin.post("upcoming-list", action="keep", id=kept["id"])
    admin.post("upcoming-list", action="protect", id=protected["id"])
    assert [row["Id"] for row in admin.csv("upcoming-list")] == [left["id"]]


def test_a_large_tenants_outlook_comes_from_a_job(clock, acme, admin, monkeypatch):
    monkeypatch.setattr(sweeps, "SMALL_TENANT", 2)
    errands(acme)
    assert "data-live" in admin.text("upcoming")
    run_jobs()
    assert "data-live" not in admin.text("upcoming")
    assert totals(admin)["deleted"] == 3
    clock.shift(timedelta(days=2))
    forget_old_outlook(acme.tenant)
    with acme.scope():
        assert not UpcomingChange.objects.exists()
