from datetime import timedelta

from memgov.accounts.tenants import set_quota
from memgov.memories.models import Memory
from tests.customer import ago


def test_the_archive_is_searched_on_request_or_as_a_fallback(acme):
    memory = acme.remember("The boiler was serviced by Hartwell Heating")
    assert acme.act(memory, "archive")["state"] == "archived"
    usage = acme.get("/usage")
    assert (usage["memories"], usage["by_state"]["archived"], usage["max_archived"]) == (0, 1, 1000)

    assert acme.found("who serviced the boiler") == []
    assert acme.found("who serviced the boiler", include_archived=True) == [memory["id"]]
    acme.set_policy(archive_fallback=True)
    assert acme.found("who serviced the boiler") == [memory["id"]]
    current = acme.remember("The boiler was serviced again in May")
    assert acme.found("who serviced the boiler") == [current["id"]]


def test_never_delete_archives_what_is_queued_and_what_is_of_low_value(acme):
    acme.set_policy(preset="never_delete")
    acme.remember_many(30, "low", importance=0.1, created_at=ago(days=30))
    acme.remember_many(50, "high", importance=0.8, created_at=ago(days=30))

    counts = acme.sweep()["counts"]

    assert (counts["archived"], counts["deleted"], acme.all("/backups")) == (30, 0, [])
    assert len(acme.all("/memories", state="archived", reason="quota")) == 20
    assert len(acme.all("/memories", state="archived", reason="low_value")) == 10


def test_when_the_archive_is_full_items_stay_queued(acme):
    set_quota(actor=acme.actor, plan=acme.tenant.plan, max_memories=100, max_archived=5)
    acme.set_policy(disposal="archive")
    memories = acme.remember_many(80, importance=0.1, created_at=ago(days=30))

    sweep = acme.sweep()

    assert (sweep["counts"]["archived"], sweep["shortfall_reasons"]) == (5, {"archive_full": 15})
    item = acme.all("/queue")[0]["id"]
    outcome = acme.post("/queue/decisions", items=[item], decision="approve")
    assert outcome["stale_reasons"] == {item: "archive_full"}
    assert acme.act(memories[-1], "archive", 409)["code"] == "quota_exceeded"


def test_what_nobody_uses_is_archived_by_the_first_sweep_of_a_month(clock, acme):
    acme.set_policy(archive_unused_days=60)
    unused = acme.remember("unused", created_at=ago(days=61))
    soon = acme.remember("soon", created_at=ago(days=55))
    acme.remember("used", created_at=ago(days=300), usage={"accessed_at": [ago(days=1)]})
    assert acme.sweep()["counts"]["archived"] == 1
    assert acme.read(unused)["reason"] == "unused"

    clock.shift(timedelta(days=30))
    assert acme.sweep()["counts"]["archived"] == 0
    clock.shift(timedelta(days=1))
    assert acme.sweep()["counts"]["archived"] == 1
    assert acme.read(soon)["state"] == "archived"


def test_the_legal_limit_of_age_deletes_in_every_state_but_not_under_a_hold(clock, acme):
    def aged(content, **fields):
        return acme.remember(content, created_at=ago(days=170), **fields)

    protected, archived, quarantined = aged("a", protected=True), aged("b"), aged("c")
    held, young = aged("held"), acme.remember("young", protected=True)
    acme.act(archived, "archive")
    acme.act(quarantined, "quarantine")
    with acme.scope():
        Memory.objects.filter(pk=held["id"]).update(held=True)
    acme.set_policy(preset="gdpr_strict", disposal="archive")
    (warning,) = acme.all("/notices")
    assert (warning["kind"], warning["data"]["count"]) == ("max_age_ahead", 3)
    assert acme.sweep()["counts"]["deleted"] == 0

    clock.shift(timedelta(days=11))
    assert acme.sweep()["counts"]["deleted"] == 3

    assert {memory["id"] for memory in acme.all("/memories")} == {held["id"], young["id"]}
    assert acme.act(protected, "restore", 409)["code"] == "max_age"
    assert [notice["kind"] for notice in acme.all("/notices")] == ["deleted_by_age"]


def test_an_important_backup_does_not_outlast_the_legal_limit(clock, acme):
    acme.set_policy(max_age_days=30)
    acme.act(acme.remember("weighty", importance=0.8, created_at=ago(days=20)), "discard")
    assert acme.all("/backups")[0]["purge_at"] == "2027-03-11T12:00:00Z"
    clock.shift(timedelta(days=10, seconds=1))
    assert acme.sweep()["counts"]["purged"] == 1
