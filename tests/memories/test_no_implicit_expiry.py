"""Nothing expires unless the caller or its text gave it a time, whenever it was stored."""

import io
import json
from datetime import timedelta

import pytest
from django.core.management import call_command

from memgov.ingest.upgrade import upgrade_all_memories
from memgov.memories.models import Memory
from tests.api.support import Mem0
from tests.customer import Customer, ago, ahead

TEXT = "The spare key is under the flowerpot"


@pytest.fixture
def import_lines(tmp_path):
    def run(*lines):
        path, output = tmp_path / "memories.jsonl", io.StringIO()
        path.write_text("\n".join(map(json.dumps, lines)))
        call_command("import_memories", "acme", str(path), "--json", stdout=output)
        assert json.loads(output.getvalue())["errors"] == []

    return run


def lifetimes(customer):
    return {(m["ttl_class"], m["expires_at"], m["state"]) for m in customer.all("/memories")}


@pytest.mark.parametrize(
    "scope", [{"run_id": "r"}, {"app_id": "a"}, {"run_id": "r", "app_id": "a"}]
)
def test_a_run_or_an_app_sets_no_expiry(acme, import_lines, scope):
    Mem0(acme).add(TEXT, user_id="u", **scope)
    import_lines({"id": "m1", "memory": TEXT, "user_id": "v", "created_at": ago(days=99), **scope})
    assert len(acme.all("/memories")) == 2
    assert lifetimes(acme) == {("general", None, "active")}


def test_within_a_run_the_text_or_the_caller_can_still_give_a_time(acme):
    Mem0(acme).add("TODO: send the invoice", user_id="u", run_id="r")
    Mem0(acme).add(TEXT, user_id="u", run_id="r", expiration_date="2090-01-01")
    assert [bool(memory["expires_at"]) for memory in acme.all("/memories")] == [True, True]


def test_a_named_task_sets_no_expiry_and_its_completion_ends_the_memory(clock, acme):
    memory = acme.remember(TEXT, task="move")
    acme.set_policy(task_ttl_days=5)
    acme.act(memory, "confirm")
    clock.shift(timedelta(days=400))
    acme.sweep()
    assert lifetimes(acme) == {("task", None, "active")}
    assert acme.post("/tasks/move/complete") == {"demoted": 1}


def test_an_export_brings_no_expiry_that_nobody_set(acme, outsider, import_lines):
    run = {"task": "r", "conversation": "r", "ttl_class": "task", "created_at": ago(days=40)}
    exported = [outsider.remember(TEXT, **run), outsider.remember("Sent the draft", task="move")]
    assert exported[0]["reason"] == "expired"
    import_lines(*exported)
    assert lifetimes(acme) == {("general", None, "active"), ("task", None, "active")}


def as_released(customer):
    """Clear `importance_trusted`, which release 1 did not store."""
    with customer.scope():
        Memory.objects.update(importance_trusted=None)


def in_run(customer, content, days=0, **fields):
    """Store a memory as release 1 did for mem0's `add` with a run_id."""
    run = {"subject": "u", "task": "r", "conversation": "r", "ttl_class": "task"}
    return customer.remember(content, **{**run, "created_at": ago(days=days), **fields})


def test_the_upgrade_removes_those_expiry_dates_and_brings_back_what_they_removed(clock, acme):
    deleted = in_run(acme, TEXT, 31, importance=0.2)
    queued = in_run(acme, "The boiler is in the loft", 31, importance=0.8)
    todo = in_run(acme, "TODO: send the invoice", 31)
    acme.sweep()
    clock.shift(timedelta(days=22))
    demoted = in_run(acme, "The bins go out at night", 31, task="a/r", tags=["mem0:app"])
    active, discarded = in_run(acme, "The gate sticks"), in_run(acme, "The tap drips")
    dated = in_run(acme, "The pool is shut", expires_at=ahead(days=3))
    chosen = in_run(acme, "The van is booked", ttl_class="general")
    acme.patch(f"/memories/{chosen['id']}", ttl_class="task")
    native = in_run(acme, "The form is sent", task="move")
    acme.act(discarded, "discard")
    acme.sweep()
    assert [acme.read(m)["state"] for m in (queued, demoted)] == ["queued", "demoted"]
    as_released(acme)

    upgrade_all_memories()
    events = len(acme.events())
    upgrade_all_memories()

    for memory in (deleted, queued, demoted, active):
        now = acme.read(memory)
        assert (now["state"], now["ttl_class"], now["expires_at"]) == ("active", "general", None)
        assert acme.found(memory["content"], subject="u")[0] == memory["id"]
    assert all(acme.read(memory)["expires_at"] for memory in (dated, chosen, native))
    assert {b["memory"] for b in acme.all("/backups")} == {todo["id"], discarded["id"]}
    assert (acme.get("/usage")["memories"], acme.all("/queue")) == (7, [])
    assert sorted(event.action for event in acme.events(actor="system:upgrade")) == [
        *["memory.reactivated"] * 2,
        *["memory.reclassified"] * 5,
        "memory.restored",
    ]
    assert len(acme.events()) == events


def test_a_backup_is_not_purged_before_the_upgrade_has_quota_for_it(clock, outsider):
    small = Customer.create("small", max_memories=2)
    memory = in_run(small, TEXT, 31, importance=0.2)
    for _ in range(2):
        small.sweep()
        clock.shift(timedelta(days=22))
    others = small.remember_many(2, protected=True)
    as_released(small)

    upgrade_all_memories()
    assert small.sweep()["counts"]["purged"] == 0
    small.act(others[0], "discard")
    upgrade_all_memories()

    assert small.found("spare key", subject="u")[0] == memory["id"]


def test_after_the_upgrade_a_sweep_deletes_only_texts_that_were_read_or_rated(acme):
    stated = {"created_at": ago(days=60)}
    unread = acme.remember("Sono allergico alle noci", **stated)
    chatter = acme.remember("ok thanks, see you", **stated)
    given = acme.remember("Grazie mille, a presto", importance=0, **stated)
    acme.remember_many(82, importance=0.7, **stated)
    as_released(acme)
    assert acme.sweep(dry_run=True)["counts"]["deleted"] == 0

    upgrade_all_memories()
    acme.sweep()

    assert (acme.read(unread)["state"], acme.read(unread)["protected"]) == ("active", True)
    assert {chatter["id"], given["id"]} < {backup["memory"] for backup in acme.all("/backups")}
