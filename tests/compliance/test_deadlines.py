from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
from django.db import connection

from memgov.compliance.models import Erasure
from memgov.compliance.requests import remind_of_deadlines
from memgov.notifications.notices.models import Notice


def recorded(customer, regime, received_at):
    request = {"regime": regime, "received_at": received_at, "start": False}
    return customer.post("/erasures", 202, subject="ines", **request)


def test_a_deadline_ends_with_its_last_day_in_the_tenants_time_zone(clock, acme):
    acme.set_policy(timezone="America/New_York")
    first, second = (recorded(acme, "gdpr", "2027-02-01T06:00") for _ in range(2))
    clock.move_to(datetime(2027, 3, 2, 4, 59, tzinfo=UTC))
    assert not acme.get(f"/erasures/{first['id']}")["overdue"]
    acme.post(f"/erasures/{first['id']}/extend", reason="Complex")
    clock.shift(timedelta(minutes=1))
    assert acme.get(f"/erasures/{second['id']}")["overdue"]


@pytest.mark.parametrize(
    ("received", "days", "due"),
    [("2027-02-01", 30, "02-22"), ("2027-02-06", 30, "02-26"), ("2027-02-01", 10, "02-11")],
)
def test_pipl_has_15_working_days_unless_the_policy_is_stricter(clock, acme, received, days, due):
    acme.set_policy(erasure_deadline_days=days)
    assert recorded(acme, "pipl", received)["due_at"].startswith(f"2027-{due}T23:59:59")


def test_a_ccpa_request_is_to_be_confirmed_in_10_business_days(clock, acme):
    assert recorded(acme, "gdpr", "2027-02-12")["confirm_by"] is None
    request = recorded(acme, "ccpa", "2027-02-12")
    assert request["confirm_by"].startswith("2027-02-26T23:59:59")
    assert request["confirmation_overdue"]
    remind_of_deadlines(acme.tenant)
    with acme.scope():
        assert Notice.objects.filter(kind="confirmation_overdue").count() == 1
    confirmed = acme.post(f"/erasures/{request['id']}/confirm")
    assert (confirmed["confirmed_at"][:10], confirmed["confirmation_overdue"]) == (
        "2027-03-01",
        False,
    )


def test_the_migration_gives_open_requests_the_deadlines_that_new_ones_get(clock, acme):
    acme.set_policy(timezone="Asia/Shanghai")
    requests = [recorded(acme, regime, "2027-01-30T07:00") for regime in ("gdpr", "ccpa", "pipl")]
    with acme.scope():
        for request, days in zip(requests, (29, 45, 30), strict=True):
            due_at = datetime.fromisoformat(request["received_at"]) + timedelta(days)
            Erasure.objects.filter(pk=request["id"]).update(due_at=due_at, confirm_by=None)
    with connection.cursor() as cursor:
        cursor.execute(import_module("memgov.compliance.migrations.0003_open_requests").UPDATE)
    assert [acme.get(f"/erasures/{request['id']}") for request in requests] == requests
