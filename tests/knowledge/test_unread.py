"""The worker reads what a bulk import or an earlier release stored."""

import io
import json

import pytest
from django.core.management import call_command

from memgov.ingest.upgrade import upgrade_all_memories
from memgov.knowledge import unread
from memgov.knowledge.models import SentenceVector, Unread
from memgov.memories.models import Memory
from tests.customer import ago, run_jobs

ALLERGY = "Sono allergico alle noci"


@pytest.fixture
def load(acme, tmp_path, monkeypatch):
    monkeypatch.setattr("memgov.ingest.imports.importer.MIN_ROWS_DEFERRED", 1)

    def run(*rows):
        lines = (json.dumps({"subject": "u", "created_at": ago(days=60), **row}) for row in rows)
        (tmp_path / "rows.jsonl").write_text("\n".join(lines))
        call_command("import_memories", "acme", tmp_path / "rows.jsonl", stdout=io.StringIO())

    return run


def by_content(customer):
    return {memory["content"]: memory for memory in customer.all("/memories")}


def as_an_earlier_release_left_them(customer):
    with customer.scope():
        SentenceVector.objects.all().delete()
        Memory.objects.update(importance_trusted=None)
        rated = Memory.objects.filter(importance_reasons__isnull=False)
        rated.update(importance=0.2, protected=False)


def test_the_worker_rates_protects_and_classifies_an_import_and_keeps_what_was_given(acme, load):
    load(
        {"content": ALLERGY},
        {"content": "ok thanks, see you"},
        {"content": "TODO: send the invoice", "created_at": ago(days=1)},
        {"content": "I have epilepsy", "protected": False},
        {"content": "I take warfarin", "importance": 0.1, "ttl_class": "general"},
    )
    assert not by_content(acme)[ALLERGY]["protected"]
    run_jobs()
    read = by_content(acme)
    assert [text for text, memory in read.items() if memory["protected"]] == [ALLERGY]
    assert read["ok thanks, see you"]["importance"] < 0.1
    assert read["TODO: send the invoice"]["expires_at"]
    assert [read["I take warfarin"][name] for name in ("importance", "ttl_class")] == [
        0.1,
        "general",
    ]
    with acme.scope():
        assert (Unread.objects.count(), SentenceVector.objects.count()) == (0, 5)


def test_a_sweep_reads_before_it_plans(acme, load, monkeypatch):
    monkeypatch.setattr("memgov.ingest.imports.importer.start_reading", lambda: None)
    load({"content": ALLERGY}, {"content": "ok thanks, see you"})
    acme.remember_many(83, importance=0.7, created_at=ago(days=60))
    acme.sweep()
    left = by_content(acme)
    assert (left[ALLERGY]["state"], left[ALLERGY]["protected"]) == ("active", True)
    assert "ok thanks, see you" not in left


def test_a_batch_beyond_the_budget_is_read_by_the_worker(acme, monkeypatch):
    monkeypatch.setattr("memgov.ingest.classify.MAX_CHARACTERS_READ", 30)
    memories = [{"content": text} for text in (ALLERGY, "I have epilepsy")]
    written = acme.post("/memories/batch", memories=memories)["results"]
    assert [memory["protected"] for memory in written] == [True, False]
    run_jobs()
    assert acme.read(written[1])["protected"]


def test_after_an_upgrade_reading_only_protects_raises_and_asks(acme, monkeypatch):
    monkeypatch.setattr(unread, "CHUNK", 2)
    acme.remember(ALLERGY, subject="u")
    acme.remember("I take warfarin", subject="u", importance=0.1)
    refused = acme.remember("I have epilepsy", subject="u")
    acme.patch(f"/memories/{refused['id']}", protected=False)
    acme.remember("Vivo en Sevilla", subject="u", created_at=ago(days=30))
    chatter = acme.remember("ok thanks, see you", subject="u")
    as_an_earlier_release_left_them(acme)
    acme.remember("me acabo de mudar a Bilbao", subject="u")
    acme.patch(f"/memories/{chatter['id']}", protected=True)
    as_an_earlier_release_left_them(acme)
    acme.patch(f"/memories/{chatter['id']}", protected=True)

    upgrade_all_memories()
    run_jobs()

    read = by_content(acme)
    assert {text for text, m in read.items() if m["protected"]} == {ALLERGY, chatter["content"]}
    assert (read["I take warfarin"]["importance"], acme.read(chatter)["importance"]) == (0.1, 0.2)
    assert read["I have epilepsy"]["importance"] >= 0.9
    assert {memory["state"] for memory in read.values()} == {"active"}
    [conflict] = acme.all("/conflicts")
    assert conflict["cause"] == "revised"


def test_a_memory_that_is_edited_while_it_is_read_is_read_again(acme, load, monkeypatch):
    load({"content": ALLERGY})
    [memory], compare, edits = acme.all("/memories"), unread.compare_with_earlier, ["ok thanks"]

    def edit_meanwhile(texts):
        if edits:
            acme.patch(f"/memories/{memory['id']}", content=edits.pop())
        return compare(texts)

    monkeypatch.setattr(unread, "compare_with_earlier", edit_meanwhile)
    run_jobs()
    assert (acme.read(memory)["protected"], acme.read(memory)["importance"] < 0.1) == (False, True)
