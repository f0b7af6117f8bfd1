"""A name is one name in every Unicode form, also if an earlier release stored it."""

from contextlib import contextmanager
from unittest.mock import patch

import pytest

from memgov.compliance.stored_names import UPGRADE, normalize_stored_names
from tenants.keyring import former_digests
from tenants.models import PendingUpgrade
from tests.api.support import Mem0
from tests.customer import ago, run_jobs

NFC, NFD = "Zo\u00e9", "Zoe\u0301"


@pytest.fixture(autouse=True)
def _forget_digests():
    yield
    former_digests().clear()


@contextmanager
def earlier_release():
    with patch("tenants.names.normalize", lambda form, name: name):
        yield
    PendingUpgrade.objects.create(name=UPGRADE)
    normalize_stored_names()


def test_two_forms_and_padding_name_one_subject(acme):
    names = [NFC, NFD, f" {NFD} "]
    rows = [{"content": f"Parcel {n}", "subject": name} for n, name in enumerate(names)]
    assert {m["subject"] for m in acme.post("/memories/batch", memories=rows)["results"]} == {NFC}
    bound = acme.with_key(subject=NFD)
    for name in names:
        assert len(bound.found("parcel", subject=name)) == 3
        assert len(acme.all("/memories", subject=name)) == 3
    acme.post("/erasures", subject=NFD)
    run_jobs()
    assert acme.all("/memories") == []
    acme.remember("Parcel 0", 410, subject=NFC, created_at=ago(days=1))


def test_a_stored_name_keeps_its_memories_keys_and_history(acme):
    with earlier_release():
        memory = acme.remember("Keeps bees", subject=NFD)
        bound = acme.with_key(subject=NFD)
        assert memory["subject"] == NFD
    assert acme.read(memory)["subject"] == NFC
    assert bound.found("bees", subject=NFC) == bound.found("bees", subject=NFD) == [memory["id"]]
    later = acme.remember("Rows on Sundays", subject=NFC)
    first, second = (acme.events(memory=each["id"])[0] for each in (memory, later))
    assert first.subject_digest == second.subject_digest


def test_stored_twins_stay_apart_and_are_erased_together(acme):
    with earlier_release():
        twin = acme.remember("Keeps bees", subject=NFD)
        acme.remember("Rows on Sundays", subject=NFC)
    assert acme.read(twin)["subject"] == f"{NFC} (2)"
    assert acme.found("bees", subject=f"{NFC} (2)") == [twin["id"]]
    acme.post("/erasures", subject=NFD)
    run_jobs()
    assert acme.all("/memories") == []


def test_an_earlier_erasure_still_bars_the_name(acme):
    with earlier_release():
        acme.remember("Keeps bees", subject=NFD)
        acme.post("/erasures", subject=NFD)
        run_jobs()
    acme.remember("Keeps bees", 410, subject=NFD, created_at=ago(days=1))


@pytest.mark.parametrize("field", ["agent", "conversation", "task"])
def test_two_forms_name_one_agent_conversation_or_task(acme, field):
    rows = [{"content": f"Parcel {n}", field: name} for n, name in enumerate([NFC, f" {NFD} "])]
    assert {m[field] for m in acme.post("/memories/batch", memories=rows)["results"]} == {NFC}
    assert len(acme.all("/memories", **{field: NFD})) == 2


def test_an_agents_key_works_in_either_form(acme):
    bound = acme.with_key(agent=NFD)
    memory = bound.remember("Keeps bees", subject="ann", agent=NFC)
    assert bound.found("bees", subject="ann", agent=NFD) == [memory["id"]]


def test_stored_agents_conversations_and_tasks_keep_their_memories_and_keys(acme):
    with earlier_release():
        bound = acme.with_key(agent=NFD)
        memory = bound.remember("Keeps bees", conversation=NFD, task=NFD)
        assert memory["agent"] == memory["conversation"] == memory["task"] == NFD
    assert {bound.read(memory)[field] for field in ("agent", "conversation", "task")} == {NFC}
    for name in (NFC, NFD):
        assert bound.found("bees", conversation=name) == [memory["id"]]
        assert len(acme.all("/memories", agent=name, task=name)) == 1


def test_stored_twin_agents_stay_apart(acme):
    with earlier_release():
        keys = [acme.with_key(agent=name) for name in (NFC, NFD)]
        own = [key.remember("Keeps bees", subject="ann")["id"] for key in keys]
    assert [key.found("bees", subject="ann") for key in keys] == [[pk] for pk in own]
    assert len(acme.all("/memories", agent=f"{NFC} (2)")) == 1


def test_mem0s_app_and_a_conversations_end_work_in_either_form(acme):
    Mem0(acme).add("Keeps bees", user_id="ann", app_id=NFC)
    assert Mem0(acme).found("bees", {"user_id": "ann", "app_id": NFD}) == ["Keeps bees"]
    turn = acme.remember("ok", conversation=NFC, ttl_class="ephemeral")
    acme.post(f"/conversations/{NFD}/end")
    assert turn["id"] not in [memory["id"] for memory in acme.all("/memories")]
