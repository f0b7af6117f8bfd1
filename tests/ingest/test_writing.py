from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connections

from memgov.api.v1.serializers import MemorySerializer
from tests.customer import ago, ahead

WHOLE = {
    "content": "Prefers aisle seats 🛫",
    "subject": "u-17",
    "agent": "travel",
    "conversation": "c-3",
    "task": "t-1",
    "mentions": ["u-18"],
    "ttl_class": "preference",
    "importance": 0.6,
    "confidence": 0.9,
    "protected": False,
    "created_at": "2026-03-01T09:30:00Z",
    "expires_at": None,
    "tags": ["travel"],
    "metadata": {"seat": {"row": 7, "side": "左"}},
    "external_id": "crm-991",
    "derived_from": [],
    "entity": "Seat",
    "attribute": "side",
    "relations": [{"type": "depends_on", "entity": "PostgreSQL"}],
    "usage": {"tasks": 1, "references": 2, "accessed_at": ["2026-03-02T00:00:00Z"]},
}


def together(work, items):
    def run(item):
        try:
            return work(item)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(run, items))


def test_every_field_comes_back_as_it_was_written(acme):
    memory = acme.post("/memories", 201, **WHOLE)
    assert WHOLE.items() <= memory.items()
    assert WHOLE.items() <= acme.read(memory).items()
    assert memory.keys() == MemorySerializer().fields.keys()


@pytest.mark.parametrize("content", ["My passport number is X1234567", "我对花生过敏"])
def test_a_permanent_fact_is_protected_unless_it_expires_or_the_caller_says_no(acme, content):
    assert acme.remember(content, subject="a")["protected"] is True
    assert acme.remember(content, subject="b", expires_at=ahead(days=1))["protected"] is False
    assert acme.remember(content, subject="c", ttl_class="task")["protected"] is False
    assert acme.remember(content, subject="d", protected=False)["protected"] is False
    assert acme.remember("ok thanks")["protected"] is False


def test_a_repeat_reinforces_and_loses_nothing_of_either(acme):
    first = acme.remember("Likes  tea.", subject="u", tags=["a"], confidence=0.6, importance=0.5)
    again = acme.remember("Likes tea", 200, subject="u", tags=["b"], mentions=["v"], importance=0.2)
    assert (again["id"], again["tags"], again["mentions"]) == (first["id"], ["a", "b"], ["v"])
    assert (again["confidence"], again["importance"]) == (0.95, 0.5)
    for elsewhere in ({"subject": "v"}, {"subject": "u", "agent": "x"}, {}):
        acme.remember("Likes tea", 201, **elsewhere)
    acme.remember("Likes tea", 201, subject="u", external_id="own")


def test_saying_an_expired_thing_again_revives_it(clock, acme):
    first = acme.remember("We run Go 1.22", ttl_class="environment")
    clock.shift(timedelta(days=40))
    acme.sweep()
    again = acme.remember("We run Go 1.22", 200, ttl_class="environment")
    assert (again["id"], again["state"], again["uncertain"]) == (first["id"], "active", False)
    assert again["expires_at"] == "2027-05-10T12:00:00Z"


def test_a_known_external_id_updates_that_memory_but_never_another_subjects(acme, outsider):
    first = acme.remember("Lives in Leeds", subject="u", external_id="home", tags=["kept"])
    second = acme.remember("Lives in York", 200, subject="u", external_id="home")
    assert (second["id"], second["version"], second["tags"]) == (first["id"], 2, ["kept"])
    assert (
        acme.remember("Mine", 409, subject="v", external_id="home")["code"] == "external_id_taken"
    )
    outsider.remember("Lives in Bath", 201, external_id="home")


def test_a_batch_answers_in_order_and_merges_within_itself(acme):
    batch = [{"content": "a"}, {"content": "b", "external_id": "x"}, {"content": "a"}]
    batch.append({"content": "c", "external_id": "x"})
    results = acme.post("/memories/batch", 201, memories=batch)["results"]
    assert [memory["content"] for memory in results] == ["a", "c", "a", "c"]
    assert acme.get("/usage")["memories"] == 2


def test_a_batch_is_all_or_nothing_and_names_the_bad_item(acme):
    good = {"content": "fine", "subject": "u"}
    invalid = acme.post("/memories/batch", 400, memories=[good, {"content": "x", "importance": 2}])
    assert list(invalid["errors"]) == ["memories.1.importance"]
    orphan = {"content": "x", "derived_from": ["00000000-0000-7000-8000-000000000000"]}
    assert list(acme.post("/memories/batch", 400, memories=[good, orphan])["errors"]) == [
        "memories.1"
    ]
    too_many = [{"content": f"n {number}"} for number in range(101)]
    assert acme.post("/memories/batch", 409, memories=too_many)["code"] == "quota_exceeded"
    assert (acme.all("/memories"), acme.get("/usage")["memories"]) == ([], 0)


def test_the_quota_is_exact_under_concurrent_writes(acme):
    acme.set_policy(urgent_at=None)
    acme.remember_many(90)
    statuses = together(
        lambda n: acme.request("POST", "/memories", {"content": f"racer {n}"}).status_code,
        range(30),
    )
    assert (statuses.count(201), statuses.count(409)) == (10, 20)
    assert len(acme.all("/memories")) == acme.get("/usage")["memories"] == 100
    acme.remember("note 1", 200)


def test_twenty_repeats_at_once_are_one_memory(acme):
    written = together(lambda _: acme.remember("Likes tea", subject="new")["id"], range(20))
    assert len(set(written)) == acme.get("/usage")["memories"] == 1


def test_editing_the_text_leaves_all_else_and_only_the_new_text_is_found(clock, acme):
    fields = {**WHOLE, "protected": True, "expires_at": "2028-01-01T00:00:00Z"}
    memory = acme.post("/memories", **fields)
    edited = acme.patch(f"/memories/{memory['id']}", content="Collects vintage stamps")
    changed = {"content": "Collects vintage stamps", "valid_from": edited["updated_at"]}
    assert edited == {**memory, **changed, "version": 2}
    assert acme.found("aisle seats", subject="u-17") == []
    assert acme.found("vintage stamps", subject="u-17") == [memory["id"]]


def test_an_edit_can_clear_a_field_but_not_move_the_memory(acme):
    memory = acme.remember("x", subject="u", tags=["a"], mentions=["v"], expires_at=ago(days=1))
    path = f"/memories/{memory['id']}"
    edited = acme.patch(path, tags=[], mentions=None, expires_at=None)
    assert (edited["tags"], edited["mentions"], edited["state"]) == ([], [], "active")
    assert acme.all("/memories", tag="a") == []
    assert "subject" in acme.patch(path, 400, subject="v")["errors"]
    assert "derived_from" in acme.patch(path, 400, derived_from=[memory["id"]])["errors"]


def test_the_last_ten_versions_can_be_rolled_back(acme):
    memory = acme.remember("wording 1")
    path = f"/memories/{memory['id']}"
    for number in range(2, 14):
        acme.patch(path, content=f"wording {number}")
    assert [v["version"] for v in acme.get(f"{path}/versions")["results"]] == list(range(3, 14))
    acme.post(f"{path}/rollback", 404, version=2)
    back = acme.post(f"{path}/rollback", version=3)
    assert (back["content"], back["version"]) == ("wording 3", 14)


def test_an_edit_that_states_a_permanent_fact_protects_it(acme):
    memory = acme.remember("ok thanks")
    edited = acme.patch(f"/memories/{memory['id']}", content="I am severely allergic to shellfish")
    assert (edited["protected"], edited["importance"] >= 0.9) == (True, True)


def test_new_words_under_an_archived_memorys_external_id_are_found(acme):
    memory = acme.remember("Lives in Lisbon", external_id="home")
    acme.act(memory, "archive")
    assert acme.remember("Lives in Porto", 200, external_id="home")["state"] == "active"
    assert acme.found("Porto") == [memory["id"]]


def test_what_was_just_said_again_updated_or_confirmed_has_its_days_of_grace(acme):
    acme.set_policy(trigger_at=0.01, target_at=0)
    old = {"importance": 0.1, "created_at": ago(days=30)}
    acme.remember("repeated", **old)
    acme.remember("first words", external_id="x", **old)
    confirmed, stale = acme.remember("confirmed", **old), acme.remember("stale", **old)
    acme.remember("repeated", 200, importance=0.1)
    acme.remember("second words", 200, external_id="x")
    acme.act(confirmed, "confirm")
    acme.sweep()
    assert [backup["memory"] for backup in acme.all("/backups")] == [stale["id"]]


def test_only_what_a_repeat_names_changes_the_memorys_lifetime(clock, acme):
    dated = acme.remember("Gate is B12", expires_at=ahead(days=1))
    assert acme.remember("Gate is B12", 200)["expires_at"] == dated["expires_at"]
    acme.remember("A heron", ttl_class="task")
    assert acme.remember("A heron", 200)["ttl_class"] == "task"
    assert acme.remember("A heron", 200, ttl_class="general")["expires_at"] is None
    assert acme.remember("A heron", 200, ttl_class="preference")["ttl_class"] == "preference"


def test_a_repeat_keeps_its_conversation_alive(clock, acme):
    chat = {"conversation": "c", "ttl_class": "ephemeral"}
    acme.remember("one moment", created_at=ago(days=2), **chat)
    again = acme.remember("one moment", 200, **chat)
    assert (again["state"], again["expires_at"]) == ("active", "2027-03-02T12:00:00Z")


def test_a_number_too_small_to_multiply_is_zero(acme):
    acme.set_policy(weights={"alpha": 5e-324, "beta": 0.5, "gamma": 0.5}, decay_lambda=5e-324)
    assert (
        acme.remember("x", importance=5e-324, usage={"accessed_at": [ago(days=1)]})["importance"]
        == 0
    )
