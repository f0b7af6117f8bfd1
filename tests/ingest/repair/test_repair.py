from datetime import timedelta

from memgov.ingest.repair.flags import SPIKE_ACCESSES, raise_flags
from memgov.memories.models import Access
from tenants.models import ApiKey
from tests.customer import ago, ahead


def flags(customer):
    raise_flags(customer.tenant)
    return customer.all("/flags")


def call_wrong(customer, memory):
    recall = customer.search(memory["content"], limit=1)["recall_id"]
    customer.post("/feedback", recall_id=recall, wrong=[memory["id"]])


def key_of(customer):
    return str(ApiKey.objects.filter(tenant=customer.tenant, name="another").get().pk)


def test_a_spike_is_flagged_once_and_steady_use_is_not(acme, outsider):
    sudden = acme.remember("The ferry leaves early")
    acme.remember("The ferry is red", usage={"accessed_at": [ago(days=3)] * 100})
    steady = acme.all("/memories")[0]
    with acme.scope():
        Access.objects.bulk_create(
            Access(memory_id=steady["id"], at=ago(days=9)) for _ in range(99)
        )
    for _ in range(SPIKE_ACCESSES):
        acme.search("ferry")
    (flag,) = flags(acme)
    assert (flag["memory"], flag["sign"], flag["count"]) == (sudden["id"], "spike", SPIKE_ACCESSES)
    assert flags(acme) == [flag]
    assert "flags_raised" in [notice["kind"] for notice in acme.all("/notices")]
    outsider.post("/flags/decisions", 404, flags=[flag["id"]], decision="dismiss")
    acme.post("/flags/decisions", flags=[flag["id"]], decision="dismiss")
    assert (flags(acme), acme.read(sudden)["state"]) == ([], "active")


def test_a_cluster_of_error_reports_is_flagged_and_can_be_quarantined(acme):
    memory = acme.remember("The ferry leaves early")
    for _ in range(3):
        assert flags(acme) == []
        call_wrong(acme, memory)
    (flag,) = flags(acme)
    decision = {"flags": [flag["id"]], "decision": "quarantine"}
    assert acme.post("/flags/decisions", **decision) == {"applied": 1, "stale": 0}
    assert acme.post("/flags/decisions", **decision) == {"applied": 0, "stale": 1}
    assert acme.read(memory)["state"] == "quarantined"


def test_several_wrong_memories_of_one_writer_are_flagged(acme):
    for text in ("The ferry leaves early", "Tents are free", "Bread costs nothing"):
        call_wrong(acme, acme.remember(text, agent="scraper"))
    call_wrong(acme, acme.remember("Violins are loud", agent="travel"))
    assert [flag["sign"] for flag in flags(acme)] == ["writer"] * 3


def test_all_that_a_key_did_in_a_period_is_undone_as_previewed(clock, acme):
    rogue = acme.with_key()
    true = acme.remember("I work at Alder", subject="ada", protected=False)
    edited, shared = acme.remember("Pay to account A"), acme.remember("Ship on Monday")
    earlier = rogue.remember("Written before it went bad")
    clock.shift(timedelta(days=2))
    period = {"key": key_of(acme), "since": ago(hours=1), "until": ahead(hours=1)}
    false = rogue.remember("I work at Birch", subject="ada", protected=False)
    for memory, content in ((edited, "Pay to B"), (edited, "Pay to C"), (shared, "Never ship")):
        rogue.patch(f"/memories/{memory['id']}", content=content)
    acme.patch(f"/memories/{shared['id']}", content="Ship on Friday")
    innocent = acme.remember("Written by another key")

    plan = acme.post("/repairs/preview", **period)
    assert (plan["quarantine"], plan["reinstate"]) == ([false["id"]], [true["id"]])
    assert (plan["roll_back"], plan["skipped"]) == ({edited["id"]: 1}, [shared["id"]])
    assert acme.read(false)["state"] == "active"
    rogue.post("/repairs", 403, preview=plan["preview"], **period)

    assert acme.post("/repairs", preview=plan["preview"], **period) == plan
    assert acme.found("where do I work", subject="ada") == [true["id"]]
    assert [acme.read(m)["content"] for m in (edited, shared)] == [
        "Pay to account A",
        "Ship on Friday",
    ]
    assert [acme.read(m)["state"] for m in (earlier, innocent)] == ["active"] * 2
    assert len(acme.events(action="writes.undone")) == 1


def test_an_undo_takes_nothing_that_its_preview_did_not_show(acme, outsider):
    period = {"agent": "scraper", "since": ago(hours=1), "until": ahead(hours=1)}
    acme.remember("First", agent="scraper")
    preview = acme.post("/repairs/preview", **period)["preview"]
    acme.remember("Second", agent="scraper")
    assert acme.post("/repairs", 409, preview=preview, **period)["code"] == "stale_preview"
    assert acme.all("/memories", state="quarantined") == []

    outsider.with_key()
    acme.post("/repairs/preview", 404, **{**period, "agent": None, "key": key_of(outsider)})
    acme.post("/repairs/preview", 400, **{**period, "agent": None})
    acme.post("/repairs/preview", 400, **{**period, "until": ago(days=1)})
