import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from django.db import transaction

from memgov.ingest.write import write_memories
from memgov.search.index import arrays, cache, indexing, loader
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from tests.search.support import EVERYDAY, store, texts


@pytest.fixture
def index_cache(monkeypatch):
    monkeypatch.setattr(cache, "_cache", fresh := cache.IndexCache())
    return fresh


@pytest.fixture
def entries_read(monkeypatch):
    counts, read = [], loader._read_entries

    def counting(cache_key, versions, **options):
        counts.append(len(versions))
        return read(cache_key, versions, **options)

    monkeypatch.setattr(loader, "_read_entries", counting)
    return counts


def ranks(customer, query):
    results = customer.search(query, subject="ada")["results"]
    return [(result["content"], result["relevance"]) for result in results]


def test_only_what_changed_is_read_again(acme, index_cache, entries_read):
    first, *_ = store(acme, EVERYDAY)
    assert texts(acme, "bees") == texts(acme, "volcano") == []
    store(acme, ["Keeps bees"])
    acme.act(first, "discard")
    assert texts(acme, "bees") == ["Keeps bees"]
    assert entries_read == [len(EVERYDAY), 1]


def test_after_additions_alone_the_older_entries_are_not_even_listed(
    acme, index_cache, monkeypatch
):
    store(acme, EVERYDAY)
    texts(acme, "cello")
    counts, listed = [], loader._list_versions

    def counting(*arguments):
        counts.append(len(versions := listed(*arguments)))
        return versions

    monkeypatch.setattr(loader, "_list_versions", counting)
    for text in ("Keeps bees", "Fears wasps"):
        store(acme, [text])
        store(acme, [text], subject="bo")
        assert texts(acme, text)[0] == text
    assert counts == [2, 2]


def test_an_index_grows_in_place_and_leaves_what_a_running_search_holds(
    acme, index_cache, monkeypatch
):
    monkeypatch.setattr(arrays, "ROWS_PER_SPARE_ROW", 1)
    store(acme, EVERYDAY)
    texts(acme, "cello")
    [held] = [each.index for each in index_cache._entries.values()]
    before = {name: array.copy() for name, array in arrays._columns(held).items()}
    store(acme, ["Keeps bees"])
    updated = ranks(acme, "insects")
    [grown] = [each.index for each in index_cache._entries.values()]
    assert np.shares_memory(held.vector, grown.vector)
    assert all(np.array_equal(getattr(held, name), array) for name, array in before.items())
    monkeypatch.setattr(cache, "_cache", cache.IndexCache())
    assert ranks(acme, "insects") == updated
    assert updated[0][0] == "Keeps bees"


def test_a_removal_between_additions_is_noticed(acme, index_cache):
    first, *_ = store(acme, EVERYDAY)
    texts(acme, "cello")
    store(acme, ["Keeps bees"])
    acme.act(first, "discard")
    store(acme, ["Fears wasps"])
    assert texts(acme, "bees")[0] == "Keeps bees"
    assert [len(each.index) for each in index_cache._entries.values()] == [len(EVERYDAY) + 1]


def test_additions_after_one_that_was_rolled_back_are_all_found(acme, index_cache, monkeypatch):
    store(acme, ["Plays the cello"])
    # The versions of the two later entries fall on either side of the rolled-back one's.
    steps = iter([5, 1, 9])
    monkeypatch.setattr(indexing, "secrets", SimpleNamespace(randbelow=lambda _: next(steps)))
    with acme.scope(), transaction.atomic():
        write_memories(actor=acme.actor, drafts=[{"content": "Fears wasps", "subject": "ada"}])
        query = SearchQuery(text="wasps", subject="ada")
        assert search(actor=acme.actor, query=query, expand=None).hits
        transaction.set_rollback(True)
    store(acme, ["Keeps bees", "Drives a tram"])
    assert [texts(acme, word)[0] for word in ("bees", "tram")] == ["Keeps bees", "Drives a tram"]
    assert [len(each.index) for each in index_cache._entries.values()] == [3]


def test_an_index_that_outgrows_its_vectors_leaves_them_in_the_database(
    acme, index_cache, monkeypatch
):
    monkeypatch.setattr(loader, "MAX_VECTOR_BYTES", len(EVERYDAY) * 384)
    store(acme, EVERYDAY)
    texts(acme, "cello")
    assert [each.index.has_vectors for each in index_cache._entries.values()] == [True]
    store(acme, ["Keeps bees"])
    assert texts(acme, "beekeeping") == ["Keeps bees"]
    assert [each.index.has_vectors for each in index_cache._entries.values()] == [False]


def test_an_index_that_was_updated_answers_like_a_new_one(clock, acme, index_cache, monkeypatch):
    memories = store(acme, EVERYDAY, conversation="c")
    ranks(acme, "cello")
    acme.patch(f"/memories/{memories[0]['id']}", content="Carries the cello on long flights")
    acme.act(memories[1], "archive")
    ranks(acme, "cello")
    acme.act(memories[1], "restore")
    acme.act(memories[3], "discard")
    updated = ranks(acme, "cello")
    monkeypatch.setattr(cache, "_cache", cache.IndexCache())
    assert ranks(acme, "cello") == updated
    assert len(updated) > 2


def test_a_write_that_was_rolled_back_leaves_no_trace(acme, index_cache):
    store(acme, ["Plays the cello"], external_id="hobby")
    draft = {"content": "Keeps bees", "subject": "ada", "external_id": "hobby"}
    with acme.scope(), transaction.atomic():
        write_memories(actor=acme.actor, drafts=[draft])
        query = SearchQuery(text="bees", subject="ada")
        assert search(actor=acme.actor, query=query, expand=None).hits
        transaction.set_rollback(True)
    assert (texts(acme, "bees"), texts(acme, "cello")) == ([], ["Plays the cello"])


def test_vectors_that_stay_in_the_database_give_the_same_results(
    clock, acme, index_cache, monkeypatch
):
    store(acme, EVERYDAY)
    [(text, relevance)] = ranks(acme, "pets")
    monkeypatch.setattr(loader, "MAX_VECTOR_BYTES", 0)
    store(acme, ["Keeps bees"], subject="bo")
    monkeypatch.setattr(cache, "_cache", cache.IndexCache())
    assert ranks(acme, "pets") == [(text, pytest.approx(relevance, abs=0.002))]


def test_the_least_recently_searched_index_is_evicted(acme, index_cache, monkeypatch, entries_read):
    for subject in "abc":
        store(acme, EVERYDAY, subject=subject)
    texts(acme, "cello", subject="a")
    monkeypatch.setattr(cache, "MAX_BYTES", 2 * index_cache._bytes)
    for subject in "baca":
        texts(acme, "cello", subject=subject)
    assert (len(index_cache), len(entries_read)) == (2, 3)


def test_an_index_that_nobody_searches_is_evicted(acme, index_cache, monkeypatch):
    store(acme, EVERYDAY)
    texts(acme, "cello")
    [held] = [weakref.ref(each.index) for each in index_cache._entries.values()]
    index_cache._timer.cancel()
    monkeypatch.setattr(cache, "IDLE_SECONDS", 0.05)
    index_cache._schedule_eviction(0)

    def next_timer():
        with index_cache._lock:
            return index_cache._timer

    while timer := next_timer():
        timer.join()
    gc.collect()
    assert held() is None
