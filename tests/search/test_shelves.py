import gc
import weakref

import pytest
from django.db import transaction

from memgov.ingest.writing import write_memories
from memgov.search import shelf, shelves
from memgov.search.query import SearchQuery
from memgov.search.recall import search
from tests.search.support import EVERYDAY, store, texts


@pytest.fixture
def kept(monkeypatch):
    monkeypatch.setattr(shelves, "_shelves", fresh := shelves.Shelves())
    return fresh


@pytest.fixture
def entries_read(monkeypatch):
    counts, read = [], shelf._read

    def counting(label, stamps, **options):
        counts.append(len(stamps))
        return read(label, stamps, **options)

    monkeypatch.setattr(shelf, "_read", counting)
    return counts


def ranks(customer, query):
    results = customer.search(query, subject="ada")["results"]
    return [(result["content"], result["relevance"]) for result in results]


def test_only_what_changed_is_read_again(acme, kept, entries_read):
    first, *_ = store(acme, EVERYDAY)
    assert texts(acme, "bees") == texts(acme, "volcano") == []
    store(acme, ["Keeps bees"])
    acme.act(first, "discard")
    assert texts(acme, "bees") == ["Keeps bees"]
    assert entries_read == [len(EVERYDAY), 1]


def test_a_shelf_that_followed_changes_answers_like_a_new_one(clock, acme, kept, monkeypatch):
    memories = store(acme, EVERYDAY, conversation="c")
    ranks(acme, "cello")
    acme.patch(f"/memories/{memories[0]['id']}", content="Carries the cello on long flights")
    acme.act(memories[1], "archive")
    ranks(acme, "cello")
    acme.act(memories[1], "restore")
    acme.act(memories[3], "discard")
    followed = ranks(acme, "cello")
    monkeypatch.setattr(shelves, "_shelves", shelves.Shelves())
    assert ranks(acme, "cello") == followed
    assert len(followed) > 2


def test_a_write_that_was_rolled_back_leaves_no_trace(acme, kept):
    store(acme, ["Plays the cello"], external_id="hobby")
    draft = {"content": "Keeps bees", "subject": "ada", "external_id": "hobby"}
    with acme.scope(), transaction.atomic():
        write_memories(actor=acme.actor, drafts=[draft])
        assert search(actor=acme.actor, query=SearchQuery(text="bees", subject="ada")).hits
        transaction.set_rollback(True)
    assert (texts(acme, "bees"), texts(acme, "cello")) == ([], ["Plays the cello"])


def test_vectors_that_stay_in_the_database_give_the_same_results(clock, acme, kept, monkeypatch):
    store(acme, EVERYDAY)
    [(text, relevance)] = ranks(acme, "pets")
    monkeypatch.setattr(shelf, "MOST_VECTOR_BYTES", 0)
    store(acme, ["Keeps bees"], subject="bo")
    monkeypatch.setattr(shelves, "_shelves", shelves.Shelves())
    assert ranks(acme, "pets") == [(text, pytest.approx(relevance, abs=0.002))]


def test_the_least_recently_searched_shelf_makes_room(acme, kept, monkeypatch, entries_read):
    for subject in "abc":
        store(acme, EVERYDAY, subject=subject)
    texts(acme, "cello", subject="a")
    monkeypatch.setattr(shelves, "MOST_BYTES", 2 * kept._bytes)
    for subject in "baca":
        texts(acme, "cello", subject=subject)
    assert (len(kept), len(entries_read)) == (2, 3)


def test_a_shelf_that_nobody_searches_leaves_the_process(acme, kept, monkeypatch):
    store(acme, EVERYDAY)
    texts(acme, "cello")
    [held] = [weakref.ref(each.shelf) for each in kept._kept.values()]
    kept._timer.cancel()
    monkeypatch.setattr(shelves, "IDLE_SECONDS", 0.05)
    kept._wake_in(0)

    def next_timer():
        with kept._lock:
            return kept._timer

    while timer := next_timer():
        timer.join()
    gc.collect()
    assert held() is None
