"""An undo takes back what the writer did, whatever has become of it, or says what it leaves."""

from datetime import timedelta

import pytest

from tests.customer import ago, ahead


@pytest.fixture
def rogue(clock, acme):
    return acme.with_key(agent="scraper")


def undo(customer):
    period = {"agent": "scraper", "since": ago(hours=1), "until": ahead(hours=1)}
    plan = customer.post("/repairs/preview", **period)
    assert customer.post("/repairs", preview=plan["preview"], **period) == plan
    return plan


def employer(customer, name, **fields):
    return customer.remember(f"I work at {name}", subject="ada", **{"protected": False, **fields})


@pytest.mark.parametrize("action", ["quarantine", "discard"])
def test_the_true_fact_returns_though_the_false_one_is_already_out_of_use(
    clock, acme, rogue, action
):
    true = employer(rogue, "Alder")
    clock.shift(timedelta(days=2))
    acme.act(employer(rogue, "Birch"), action)
    assert undo(acme)["reinstate"] == [true["id"]]
    assert acme.found("where do I work", subject="ada") == [true["id"]]


def test_a_displaced_fact_returns_from_the_archive(clock, acme, rogue):
    acme.set_policy(observe_days=0, grace_days=0)
    true = employer(rogue, "Alder")
    clock.shift(timedelta(days=2))
    employer(rogue, "Birch")
    acme.sweep()
    assert acme.read(true)["state"] == "archived"
    undo(acme)
    assert acme.found("where do I work", subject="ada") == [true["id"]]


def test_what_it_discarded_is_restored_or_named_if_it_was_purged(clock, acme, rogue):
    acme.set_policy(backup_days=0)
    purged, kept = (rogue.remember(t, importance=0.1, ttl_class="general") for t in ("Tea", "Rain"))
    clock.shift(timedelta(days=2))
    rogue.act(purged, "discard")
    clock.shift(timedelta(minutes=1))
    acme.sweep()
    rogue.act(kept, "discard")
    plan = undo(acme)
    assert (plan["restore"], plan["skipped_because"]) == ([kept["id"]], {purged["id"]: "gone"})
    assert acme.found("Rain") == [kept["id"]]


def test_what_it_displaced_by_a_repeat_returns_as_a_conflict(clock, acme, rogue):
    old, true = employer(rogue, "Birch"), employer(rogue, "Alder")
    clock.shift(timedelta(days=2))
    assert employer(rogue, "Birch")["id"] == old["id"]
    assert acme.read(true)["reason"] == "superseded"
    assert undo(acme)["reinstate"] == [true["id"]]
    (conflict,) = acme.all("/conflicts")
    assert set(conflict["memories"]) == {old["id"], true["id"]}


def test_another_keys_correction_stays_and_is_named(clock, acme, rogue):
    earlier = rogue.remember("Pay to account A")
    clock.shift(timedelta(days=2))
    written = rogue.remember("Ship on Sunday")
    for memory, text in ((earlier, "Pay to account B"), (written, "Ship on Friday")):
        acme.patch(f"/memories/{memory['id']}", content=text)
    plan = undo(acme)
    assert plan["skipped_because"] == {written["id"]: "changed_since"}
    assert acme.read(earlier)["content"] == "Pay to account B"
    assert acme.read(written)["state"] == "active"


def test_protection_that_was_lost_returns(clock, acme, rogue):
    true = employer(rogue, "Alder", protected=True)
    other = rogue.remember("Takes insulin", protected=True)
    clock.shift(timedelta(days=2))
    false = employer(rogue, "Birch")
    acme.post(f"/conflicts/{acme.all('/conflicts')[0]['id']}/resolve", keep=[false["id"]])
    rogue.patch(f"/memories/{other['id']}", protected=False, importance=0.01)
    plan = undo(acme)
    assert [acme.read(memory)["protected"] for memory in (true, other)] == [True, True]
    assert plan["skipped_because"] == {other["id"]: "other_change"}
