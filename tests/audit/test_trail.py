from datetime import timedelta

import pytest
import time_machine
from django.db import ProgrammingError, connections
from django.utils import timezone

from memgov.audit import export
from memgov.audit.checkpoints import check_chain, checkpoints_of
from memgov.audit.models import Note
from memgov.audit.tasks import write_checkpoints
from memgov.audit.trail import record, save_note
from memgov.retention.tasks import expire_audit_events
from tests.audit.support import exported, fill, rewrite
from tests.customer import Customer, ahead


def days_ago(days):
    return time_machine.travel(timezone.now() - timedelta(days))


@pytest.fixture
def old_tenant(outsider):
    """Events 1 to 6 are 800 days old, and 7 to 9 are 200 days old."""
    with days_ago(800):
        customer = Customer.create("veteran")
        with customer.scope():
            record(customer.actor, "test", note=save_note("old words"))
        fill(customer, 6)
        write_checkpoints()
    with days_ago(200):
        fill(customer, 9)
        write_checkpoints()
    return customer


@pytest.mark.parametrize(
    ("role", "statement"),
    [
        ("default", "UPDATE audit_event SET actor = 'x'"),
        ("default", "DELETE FROM audit_event WHERE sequence = 1"),
        ("default", "TRUNCATE audit_event"),
        ("owner", "UPDATE audit_event SET actor = 'x'"),
        ("owner", "DELETE FROM audit_event WHERE sequence = 10"),
        ("owner", "TRUNCATE audit_event"),
    ],
)
def test_the_database_refuses_to_change_the_trail(old_tenant, role, statement):
    fill(old_tenant, 10)
    refused = pytest.raises(ProgrammingError, match=r"append-only|permission denied")
    with refused, old_tenant.scope(), connections[role].cursor() as cursor:
        cursor.execute(statement)
    assert len(old_tenant.events()) == 10


def test_events_are_listed_in_order_and_filtered(acme, outsider):
    memory = acme.remember("Likes tea", subject="ann")
    acme.act(acme.remember("Likes rye", subject="bob"), "archive")
    acme.act(memory, "archive")
    acme.act(memory, "restore")
    events = acme.all("/audit", memory=memory["id"], limit=1)
    assert [event["action"] for event in events][-2:] == ["memory.archived", "memory.restored"]
    assert acme.all("/audit", subject="ann") == events
    assert acme.all("/audit", subject="ann", action="memory", actor=events[-1]["actor"]) == events
    assert acme.all("/audit", since=ahead(hours=1)) == acme.all("/audit", action="mem") == []
    assert outsider.all("/audit", memory=memory["id"]) == []
    assert '"ann"' not in "".join(exported(acme, subject="ann"))


@pytest.mark.parametrize("route", ["/audit", "/audit/export"])
def test_bad_filters_and_keys_without_the_scope_are_refused(acme, route):
    for query in ({"memory": "7"}, {"since": "soon"}, {"colour": "red"}, {"actor": "a\0"}):
        assert list(acme.get(route, 400, **query)["errors"]) == list(query)
    acme.with_key().get(route, 403)


def test_expiry_drops_old_events_with_their_notes_and_the_chain_still_verifies(old_tenant, verify):
    expire_audit_events()
    expire_audit_events()
    assert [event.sequence for event in old_tenant.events()] == [7, 8, 9, 10]
    with old_tenant.scope():
        assert not Note.objects.exists()
    [kept] = checkpoints_of(old_tenant.tenant)
    assert "confirms that events up to 9" in verify(exported(old_tenant), {"jws": kept.jws})
    assert check_chain(old_tenant.tenant).ok
    old_tenant.set_policy(audit_days=180)
    expire_audit_events()
    assert verify(exported(old_tenant)).startswith("Verified: 5 events (10 to 14)")


def test_removing_more_than_expired_is_found(old_tenant, verify, tamperer):
    expire_audit_events()
    tamperer.execute("DELETE FROM audit_event WHERE sequence = 7")
    assert "Event 7 was removed" in verify(exported(old_tenant))
    assert check_chain(old_tenant.tenant).fault_at == 7


def test_a_checkpoint_is_written_only_when_the_head_has_moved(acme):
    write_checkpoints()
    write_checkpoints()
    fill(acme, 5)
    write_checkpoints()
    assert [c.verified()["sequence"] for c in checkpoints_of(acme.tenant)] == [2, 5]


@pytest.mark.parametrize(
    ("statement", "fault", "place"),
    [
        ("UPDATE audit_event SET actor = 'x' WHERE sequence = 4", "edited", 4),
        ("DELETE FROM audit_event WHERE sequence IN (4, 5)", "removed", 4),
        ("DELETE FROM audit_event WHERE sequence > 7", "cut_off", 8),
    ],
)
def test_the_check_in_the_database_names_the_fault(acme, tamperer, statement, fault, place):
    fill(acme, 9)
    assert acme.post("/audit/check").items() >= {"ok": True, "complete": True, "count": 9}.items()
    tamperer.execute(statement)
    found = acme.post("/audit/check")
    assert (found["ok"], found["fault"], found["fault_at"]) == (False, fault, place)


def test_the_check_in_the_database_finds_a_rewritten_chain_by_its_checkpoints(acme, tamperer):
    fill(acme, 9)
    write_checkpoints()
    assert check_chain(acme.tenant).checkpoints == 1
    rewrite(acme, tamperer, 5)
    assert check_chain(acme.tenant).fault == "rewritten"


def test_a_check_that_runs_out_of_time_can_be_resumed(acme, monkeypatch):
    monkeypatch.setattr(export, "CHUNK", 4)
    fill(acme, 9)
    first = check_chain(acme.tenant, seconds=0)
    assert (first.ok, first.complete, first.last) == (True, False, 4)
    rest = check_chain(acme.tenant, after=first.last)
    assert (rest.ok, rest.complete, rest.last) == (True, True, 9)
