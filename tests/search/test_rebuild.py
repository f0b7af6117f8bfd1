"""After an upgrade, a job replaces the index's entries while search goes on."""

from dataclasses import replace

import pytest

from memgov.core.jobs.models import Job
from memgov.search import rebuild
from memgov.search.index import indexing
from memgov.search.models import INDEX_VERSION, TABLES
from tests.customer import run_jobs
from tests.search.support import EVERYDAY, store, texts

CELLO, OTHERS = "我会拉大提琴", EVERYDAY[3:]


def versions(customer):
    with customer.scope():
        return [v for t in TABLES.values() for v in t.objects.values_list("version", flat=True)]


@pytest.fixture
def outdated(acme, monkeypatch):
    """Memories as version 1 indexed them, when Chinese had no vector."""
    prepare_for = indexing.prepare_for

    def as_before(model, texts, **options):
        prepared = prepare_for(model, texts, **options)
        return [replace(each, vector=each.vector * each.text.isascii()) for each in prepared]

    with monkeypatch.context() as patch:
        patch.setattr(indexing, "prepare_for", as_before)
        patch.setattr(indexing, "INDEX_VERSION", 1)
        memories = store(acme, [CELLO, *OTHERS], protected=False)
    acme.act(memories[1], "archive")
    return memories


def test_search_answers_at_every_step_and_gains_when_it_is_done(acme, outdated, monkeypatch):
    monkeypatch.setattr(rebuild, "CHUNK", 2)
    assert CELLO not in texts(acme, "cello")
    for _ in range(4):
        assert (texts(acme, "大提琴")[0], texts(acme, "Toyota")[0]) == (CELLO, OTHERS[2])
        assert 1 in versions(acme)
        with acme.scope():
            assert not rebuild.rebuild_step(Job())
    assert versions(acme) == [INDEX_VERSION] * len(outdated)
    assert texts(acme, "cello")[0] == CELLO
    assert texts(acme, "PostgreSQL", include_archived=True) == [OTHERS[0]]


def test_a_start_queues_one_job_and_only_where_one_is_needed(acme, outsider, outdated):
    store(outsider, [CELLO])
    for _ in range(2):
        rebuild.start_rebuilds()
    assert [job.tenant for job in Job.objects.filter(kind=indexing.REBUILD_JOB)] == [acme.tenant]
    run_jobs()
    assert set(versions(acme)) == {INDEX_VERSION}


def test_what_is_edited_or_erased_meanwhile_does_not_get_its_old_text_back(
    acme, outdated, monkeypatch
):
    prepare = indexing.prepare

    def meanwhile(**arguments):
        monkeypatch.setattr(indexing, "prepare", prepare)
        prepared = prepare(**arguments)
        acme.patch(f"/memories/{outdated[0]['id']}", content="Keeps bees")
        acme.call("DELETE", f"/memories/{outdated[3]['id']}")
        return prepared

    monkeypatch.setattr(indexing, "prepare", meanwhile)
    rebuild.start_rebuilds()
    run_jobs()
    assert texts(acme, "大提琴") == texts(acme, "Toyota") == []
    assert versions(acme) == [INDEX_VERSION] * (len(outdated) - 1)
