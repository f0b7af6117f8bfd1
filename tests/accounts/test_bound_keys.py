"""A bound key can neither read nor change another subject's or agent's data."""

import json
from datetime import timedelta
from importlib import import_module

import pytest
from django.db import connection
from django.utils import timezone

from memgov.memories.models import Task
from memgov.retention.tasks import end_all_idle_conversations
from tests.api.support import Mcp, Mem0
from tests.customer import ago, run_jobs

ALL_SCOPES = ["read", "write", "erase"]


def say(customer, content, **fields):
    return customer.remember(
        content, conversation="1", ttl_class="ephemeral", importance=0.1, **fields
    )


@pytest.mark.parametrize("binding", [{"subject": "bo"}, {"agent": "sales"}])
def test_a_conversation_without_a_subject_is_hidden_from_every_read(acme, binding):
    chat = acme.remember("I live in Tartu", conversation="c")
    acme.remember("I live in Tartu Vald", conversation="c", agent="support")
    acme.act(acme.remember("Left Tartu", conversation="c"), "discard")
    Mem0(acme).add("I work at Tartu Mill", run_id="c")
    key, entities = acme.with_key(ALL_SCOPES, **binding), acme.all("/entities")
    asked = {"query": "Tartu", "conversation": "c"}
    assert len(acme.post("/search", **asked)["results"]) == 3

    for path in ("/memories", "/entities", "/conflicts", "/backups", "/verifications"):
        assert key.all(path) == []
    for path in ("", "/versions", "/explanation"):
        key.get(f"/memories/{chat['id']}{path}", 404)
    key.get(f"/entities/{entities[0]['id']}", 404)
    assert key.post("/search", **asked)["results"] == []
    assert key.post("/context", **asked)["text"] == Mcp(key).call("context", **asked)["text"] == ""
    assert Mcp(key).call("recall", **asked)["results"] == []
    assert Mem0(key).listed({"run_id": "c"}) == Mem0(key).found("Tartu", {"run_id": "c"}) == []
    usage = key.get("/usage")
    assert (usage["memories"], usage["backups"], usage["bytes"]) == (0, 0, 0)


def test_an_agent_reads_its_own_conversations(acme):
    key = acme.with_key(agent="sales")
    memory = key.remember("The parcel is at the depot", conversation="c")
    assert key.found("parcel", conversation="c") == [memory["id"]]
    assert key.get("/usage") == acme.get("/usage")


def test_an_agent_learns_of_a_subject_only_through_memories_or_consent_and_never_an_alias(acme):
    acme.remember("Has asthma", subject="u-17", agent="doctor")
    consents = [{"from_agent": "doctor", "to_agent": name} for name in ("nurse", "insurer")]
    acme.patch("/subjects/u-17", aliases=["Ines Prado"], consents=consents)

    stranger = acme.with_key(ALL_SCOPES, agent="sales")
    assert stranger.get("/subjects/u-17", 404) == stranger.get("/subjects/u-18", 404)
    stranger.patch("/subjects/u-17", 404)
    seen = acme.with_key(agent="nurse").get("/subjects/u-17")
    assert (seen["aliases"], [c["to_agent"] for c in seen["consents"]]) == ([], ["nurse"])


def test_other_peoples_names_and_sources_are_left_out_and_survive_an_edit(acme):
    source = acme.remember("Plays chess", subject="Ines Prado")
    links = {"mentions": ["Ines Prado", "bo"], "derived_from": [source["id"]]}
    own = acme.remember("Chess on Monday", subject="bo", **links)
    shared = acme.remember("The chess club meets weekly", **links)
    for memory in (own, shared):
        acme.act(memory, "confirm", note="Ines Prado told us")
    key = acme.with_key(ALL_SCOPES, subject="bo")

    answers = [
        key.all("/memories"),
        key.search("chess", subject="bo"),
        [key.get(f"/memories/{memory['id']}/explanation") for memory in (own, shared)],
        key.patch(f"/memories/{own['id']}", mentions=[], derived_from=[]),
        b"".join(key.request("GET", "/subjects/bo/export").streaming_content).decode(),
        acme.with_key(agent="sales").read(shared)["mentions"],
    ]

    assert "Ines" not in json.dumps(answers)
    assert source["id"] not in json.dumps(answers)
    after = acme.read(own)
    assert (after["mentions"], after["derived_from"]) == (["Ines Prado"], [source["id"]])


@pytest.mark.parametrize("kind", ["subject", "agent"])
def test_filling_a_buffer_does_not_affect_another_owners_buffer_of_the_same_name(clock, acme, kind):
    acme.set_policy(buffer_size=2)
    ann, bo = (acme.with_key(**{kind: name}) for name in ("ann", "bo"))
    hers = say(ann, "hers")
    clock.shift(timedelta(hours=20))
    for number in range(3):
        say(bo, f"his {number}")

    assert ann.read(hers)["expires_at"] == hers["expires_at"]
    assert len(bo.all("/memories")) == 2
    clock.shift(timedelta(hours=5))
    end_all_idle_conversations()
    assert (len(ann.all("/memories")), len(bo.all("/memories"))) == (0, 2)


def test_a_rating_tells_nothing_of_what_another_subject_or_agent_wrote(acme):
    text, hers = "We tried curling in Perth", {"subject": "ann", "agent": "travel"}
    acme.remember(text, conversation="1", external_id="first", **hers)
    strangers = acme.remember(text, subject="bo", conversation="1")["importance"]
    other_agents = acme.remember(text, subject="ann", agent="food")["importance"]
    unrelated = acme.remember(text)["importance"]
    assert strangers == other_agents == unrelated > acme.remember(text, **hers)["importance"]


def test_completing_a_task_leaves_it_open_for_those_who_come_later(acme):
    ann, task = acme.with_key(subject="ann"), {"task": "onboarding", "ttl_class": "task"}
    hers = ann.remember("Step one is done", **task)
    recall = ann.search("step one", subject="ann")
    ann.post("/feedback", recall_id=recall["recall_id"], used=[hers["id"]], task="onboarding")

    assert [ann.post("/tasks/onboarding/complete")["demoted"] for _ in range(2)] == [1, 0]

    assert acme.remember("Step one is open", subject="bo", **task)["state"] == "active"
    acme.post("/tasks/onboarding/complete")
    assert acme.read(hers)["usage"]["tasks"] == 1


def test_an_unbound_key_can_end_one_subjects_part(acme):
    for name in ("ann", "bo"):
        say(acme, "hello", subject=name)
        acme.remember("Step one", subject=name, task="onboarding", ttl_class="task")
    acme.post("/conversations/1/end", subject="ann")
    acme.post("/tasks/onboarding/complete", subject="ann")
    assert [m["subject"] for m in acme.all("/memories", state="active")] == ["bo", "bo"]
    acme.with_key(subject="ann").post("/tasks/onboarding/complete", 403, subject="bo")


def test_the_upgrade_reopens_only_the_tasks_that_a_bound_key_completed(acme):
    ann = acme.with_key(subject="ann")
    for name in ("hers", "everybody's"):
        ann.remember("Step one", task=name, ttl_class="task")
        ann.post(f"/tasks/{name}/complete")
    acme.post("/tasks/everybody's/complete")

    with acme.scope(), connection.cursor() as cursor:
        Task.objects.update(completed_at=timezone.now())  # as a bound key used to leave it
        cursor.execute(import_module("memgov.memories.migrations.0005_reopen_shared_tasks").REOPEN)

    late = [acme.remember("Step two", task=n, ttl_class="task") for n in ("hers", "everybody's")]
    assert [memory["state"] for memory in late] == ["active", "demoted"]


def test_a_key_that_may_only_write_reads_nothing_that_others_wrote(acme):
    fields = {"subject": "ann", "external_id": "crm-1"}
    memory = acme.remember("Ann earns 91,000", tags=["salary"], metadata={"grade": "L5"}, **fields)
    writer = acme.with_key(scopes=["write"])
    answers = [
        writer.remember("Anything", status=200, created_at="2001-01-01T00:00:00Z", **fields),
        writer.patch(f"/memories/{memory['id']}", importance=0.5),
    ]
    assert [answer["id"] for answer in answers] == [memory["id"]] * 2
    assert not [word for word in ("91,000", "salary", "L5", "ann") if word in json.dumps(answers)]
    assert writer.remember("Its own words")["content"] == "Its own words"


def test_a_subjects_key_cannot_find_out_who_is_held_restricted_or_erased(acme):
    names = ["held", "restricted", "erased", "ordinary"]
    for name in names:
        acme.remember("Keeps bees", subject=name)
    acme.post("/holds", 201, subject="held", reason="A dispute")
    acme.patch("/subjects/restricted", restricted=True)
    acme.post("/erasures", subject="erased")
    run_jobs()
    ann = acme.with_key(subject="ann")
    own = ann.remember("Rows on Sundays", mentions=["ann"], created_at=ago(days=2))

    def answers(name):
        yield ann.remember("Met somebody", 403, mentions=[name], created_at=ago(days=1))
        yield ann.patch(f"/memories/{own['id']}", 403, mentions=[name])
        said = {"role": "user", "name": name, "content": "I am allergic to peanuts"}
        [memory] = ann.post("/extract", messages=[said])["results"]
        ann.patch(f"/memories/{memory['id']}", tags=["food"])
        assert ann.read(memory)["speaker"] == name
        yield ann.get(f"/memories/{memory['id']}/explanation")["guards"]
        ann.act(memory, "discard")

    first, *others = (list(answers(name)) for name in [*names, "unknown"])
    assert others == [first] * len(names)
