from datetime import timedelta

from tests.customer import ago


def test_a_deleted_memory_is_gone_from_every_read_and_comes_back_whole(clock, acme):
    source = acme.remember("Has a locker at the pool", subject="u")
    memory = acme.remember(
        "locker code is zq-4470",
        subject="u",
        agent="gym",
        mentions=["v"],
        derived_from=[source["id"]],
        tags=["pool"],
        metadata={"floor": 2},
        external_id="crm-1",
        usage={"tasks": 2, "references": 3, "accessed_at": [ago(days=3)]},
    )
    before = acme.patch(f"/memories/{memory['id']}", content="locker code is zq-4471")

    assert acme.act(memory, "discard")["state"] == "deleted"
    acme.read(memory, 404)
    assert memory["id"] not in acme.found("zq-4471", subject="u", include_archived=True)
    assert (len(acme.all("/memories")), acme.get("/usage")["memories"]) == (1, 1)

    assert acme.act(memory, "restore") == before
    assert acme.found("zq-4471", subject="u")[0] == memory["id"]
    assert len(acme.get(f"/memories/{memory['id']}/versions")["results"]) == 2
    assert (acme.all("/backups"), acme.get("/usage")["memories"]) == ([], 2)


def test_a_restored_memory_is_spared_for_the_days_of_observation(clock, acme):
    acme.set_policy(trigger_at=0.01, target_at=0)
    memory = acme.remember("chatter", importance=0, created_at=ago(days=30))
    acme.sweep()
    acme.act(memory, "restore")
    clock.shift(timedelta(days=20))
    assert acme.sweep()["shortfall_reasons"] == {"spared": 1}
    clock.shift(timedelta(days=1))
    assert acme.sweep()["counts"]["deleted"] == 1


def test_a_restore_beyond_the_quota_is_refused_whole_and_evicts_nothing(acme):
    gone = acme.remember_many(2, "gone")
    for memory in gone:
        acme.act(memory, "discard")
    acme.remember_many(99)
    refused = acme.post("/backups/restore", 409, memories=[memory["id"] for memory in gone])
    assert refused["code"] == "quota_exceeded"
    assert (len(acme.all("/backups")), acme.get("/usage")["memories"]) == (2, 99)


def test_a_restore_cannot_give_two_memories_one_external_id(acme):
    first = acme.remember("old words", external_id="x")
    acme.act(first, "discard")
    acme.remember("new words", 201, external_id="x")
    assert acme.act(first, "restore", 409)["code"] == "external_id_taken"


def test_another_tenant_can_neither_see_nor_restore_a_backup(acme, outsider):
    memory = acme.remember("ours")
    acme.act(memory, "discard")
    assert outsider.all("/backups") == []
    outsider.act(memory, "restore", 404)


def test_each_change_leaves_an_event_in_order(acme):
    memory = acme.remember("first words")
    acme.patch(f"/memories/{memory['id']}", content="second words")
    for action in ("archive", "restore", "discard", "restore"):
        acme.act(memory, action, note=f"because of {action}")
    history = acme.get(f"/memories/{memory['id']}/explanation")["history"]
    assert [event["action"].removeprefix("memory.") for event in history] == [
        "created", "edited", "archived", "restored", "deleted", "restored"
    ]  # fmt: skip
    assert history[2]["note"] == "because of archive"
    assert all(event["actor"].startswith("key:") for event in history)
    assert "words" not in str([event.data for event in acme.events()])
    assert "because" not in str([event.data for event in acme.events()])
