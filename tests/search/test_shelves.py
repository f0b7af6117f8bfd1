import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from django.db import transaction

from memgov.ingest.writing import write_memories
from memgov.search import shelf, shelves, stamps, stocking
from memgov.search.query import SearchQuery
from memgov.search.recall import search
from tests.search.support import EVERYDAY, store, texts


@pytest.fixture
def kept(monkeypatch):
    monkeypatch.setattr(shelves, "_shelves", fresh := shelves.Shelves())
    return fresh


@pytest.fixture
def entries_read(monkeypatch):
    counts, read = [], stocking._read

    def counting(label, stamps, **options):
        counts.append(len(stamps))
        return read(label, stamps, **options)

    monkeypatch.setattr(stocking, "_read", counting)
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


def test_after_additions_alone_the_older_entries_are_not_even_listed(acme, kept, monkeypatch):
    store(acme, EVERYDAY)
    texts(acme, "cello")
    counts, listed = [], stocking._listed

    def counting(*arguments):
        counts.append(len(stamps := listed(*arguments)))
        return stamps

    monkeypatch.setattr(stocking, "_listed", counting)
    for text in ("Keeps bees", "Fears wasps"):
        store(acme, [text])
        store(acme, [text], subject="bo")
        assert texts(acme, text)[0] == text
    assert counts == [2, 2]


def test_a_shelf_grows_in_place_and_leaves_what_a_running_search_holds(acme, kept, monkeypatch):
    monkeypatch.setattr(shelf, "SPARE_ROW_FOR_EACH", 1)
    store(acme, EVERYDAY)
    texts(acme, "cello")
    [held] = [each.shelf for each in kept._kept.values()]
    before = {name: array.copy() for name, array in shelf._columns(held).items()}
    store(acme, ["Keeps bees"])
    followed = ranks(acme, "insects")
    [grown] = [each.shelf for each in kept._kept.values()]
    assert np.shares_memory(held.vector, grown.vector)
    assert all(np.array_equal(getattr(held, name), array) for name, array in before.items())
    monkeypatch.setattr(shelves, "_shelves", shelves.Shelves())
    assert ranks(acme, "insects") == followed
    assert followed[0][0] == "Keeps bees"


def test_a_removal_between_additions_is_noticed(acme, kept):
    first, *_ = store(acme, EVERYDAY)
    texts(acme, "cello")
    store(acme, ["Keeps bees"])
    acme.act(first, "discard")
    store(acme, ["Fears wasps"])
    assert texts(acme, "bees")[0] == "Keeps bees"
    assert [len(each.shelf) for each in kept._kept.values()] == [len(EVERYDAY) + 1]


def test_additions_after_one_that_was_rolled_back_are_all_found(acme, kept, monkeypatch):
    store(acme, ["Plays the cello"])
    # The two that stay fall on either side of the one that goes.
    steps = iter([5, 1, 9])
    monkeypatch.setattr(stamps, "secrets", SimpleNamespace(randbelow=lambda _: next(steps)))
    with acme.scope(), transaction.atomic():
        write_memories(actor=acme.actor, drafts=[{"content": "Fears wasps", "subject": "ada"}])
        assert search(actor=acme.actor, query=SearchQuery(text="wasps", subject="ada")).hits
        transaction.set_rollback(True)
    store(acme, ["Keeps bees", "Drives a tram"])
    assert [texts(acme, word)[0] for word in ("bees", "tram")] == ["Keeps bees", "Drives a tram"]
    assert [len(each.shelf) for each in kept._kept.values()] == [3]


def test_a_shelf_that_outgrows_its_vectors_leaves_them_in_the_database(acme, kept, monkeypatch):
    monkeypatch.setattr(stocking, "MOST_VECTOR_BYTES", len(EVERYDAY) * 384)
    store(acme, EVERYDAY)
    texts(acme, "cello")
    assert [each.shelf.has_vectors for each in kept._kept.values()] == [True]
    store(acme, ["Keeps bees"])
    assert texts(acme, "beekeeping") == ["Keeps bees"]
    assert [each.shelf.has_vectors for each in kept._kept.values()] == [False]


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
    monkeypatch.setattr(stocking, "MOST_VECTOR_BYTES", 0)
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
