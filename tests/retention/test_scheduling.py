from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from memgov.retention.models import Sweep
from memgov.retention.tasks import start_scheduled_sweeps
from tests.customer import ago, run_jobs


def sweeps(customer, trigger="schedule"):
    with customer.scope():
        return list(Sweep.objects.filter(trigger=trigger).order_by("created_at"))


def tick():
    start_scheduled_sweeps()
    run_jobs()


@pytest.mark.parametrize(
    ("zone", "first_day"),
    [
        # 02:00 does not exist on 14 March, and comes twice on 31 October.
        ("America/New_York", date(2027, 3, 2)),
        ("Europe/Berlin", date(2027, 9, 1)),
    ],
)
def test_120_days_with_a_clock_change_have_exactly_one_sweep_each(clock, acme, zone, first_day):
    local = ZoneInfo(zone)
    acme.set_policy(timezone=zone)
    # No sweep is due for the time before the first day.
    eve = datetime.combine(first_day, datetime.min.time(), local)
    type(acme.tenant).objects.filter(slug="acme").update(created_at=eve)
    type(acme.tenant).objects.filter(slug="outsider").update(status="suspended")
    days = [first_day + timedelta(n) for n in range(120)]
    for day in days:
        midnight = datetime.combine(day, datetime.min.time(), local).astimezone(UTC)
        for hours in (1, 2, 3, 4, 22):
            clock.move_to(midnight + timedelta(hours=hours))
            tick()

    started = [sweep.created_at.astimezone(local) for sweep in sweeps(acme)]

    assert [at.date() for at in started] == days
    assert len({at.utcoffset() for at in started}) == 2
    assert [at.date() for at in started if at.hour != 2] in ([], [date(2027, 3, 14)])


def test_an_outage_of_the_scheduler_is_made_up_for_once(clock, acme):
    clock.shift(timedelta(days=3, hours=5))
    tick()
    tick()
    assert [sweep.day for sweep in sweeps(acme)] == [date(2027, 3, 4)]


def test_a_new_tenant_waits_for_its_first_hour(clock, acme):
    tick()
    assert sweeps(acme) == []
    acme.set_policy(sweep_hour=12)
    tick()
    assert len(sweeps(acme)) == 1


def test_moving_the_hour_or_the_zone_starts_no_second_sweep_that_day(clock, acme):
    clock.move_to(datetime(2027, 3, 2, 2, tzinfo=UTC))
    tick()
    clock.move_to(datetime(2027, 3, 2, 11, tzinfo=UTC))
    for changes in ({"sweep_hour": 9}, {"timezone": "America/Los_Angeles"}):
        acme.set_policy(**changes)
        tick()
    assert len(sweeps(acme)) == 1


def test_two_sweeps_of_a_tenant_never_overlap(clock, acme):
    requested = acme.post("/sweeps")
    clock.shift(timedelta(days=1))
    start_scheduled_sweeps()
    assert (acme.post("/sweeps")["id"], sweeps(acme)) == (requested["id"], [])
    run_jobs()
    tick()
    assert len(sweeps(acme)) == 1


def test_a_write_near_the_quota_starts_a_sweep_early_at_most_hourly(clock, acme):
    acme.remember_many(94, protected=True)
    assert sweeps(acme, "urgent") == []
    assert [notice["kind"] for notice in acme.all("/notices")] == ["quota_near"]
    for content, minutes, expected in (("a", 0, 1), ("b", 59, 1), ("c", 2, 2)):
        clock.shift(timedelta(minutes=minutes))
        acme.remember(content)
        run_jobs()
        assert len(sweeps(acme, "urgent")) == expected


def test_the_early_sweep_can_be_turned_off(acme):
    acme.set_policy(urgent_at=None)
    acme.remember_many(100, created_at=ago(days=30))
    assert sweeps(acme, "urgent") == []
