from uuid import UUID

import pytest
from django.db import connection

from memgov.core.personal_data import stores
from tenants.scope import locked
from tests.search.support import EVERYDAY, store, texts

PARTITIONED = ("search_entry", "search_compactentry")


@pytest.fixture
def memories(acme):
    stored = store(acme, EVERYDAY)
    acme.act(stored[0], "archive")
    return stored


def count(database, source):
    return database.execute(f"SELECT count(*) FROM {source}").fetchone()[0]


@pytest.mark.parametrize("table", PARTITIONED)
def test_a_partition_shows_nothing_to_another_tenant(
    memories, outsider, superuser_connection, table
):
    [(partition,)] = superuser_connection.execute(
        f"SELECT DISTINCT tableoid::regclass::text FROM {table}"
    )
    assert count(superuser_connection, f"pg_inherits WHERE inhparent = '{table}'::regclass") == 16
    with outsider.scope(), connection.cursor() as cursor:
        assert count(cursor, partition) == count(cursor, table) == 0


def test_no_term_or_vector_reaches_the_planners_statistics(memories, superuser_connection):
    superuser_connection.execute(f"ANALYZE {', '.join(PARTITIONED)}")
    sampled = superuser_connection.execute(
        "SELECT attname::text FROM pg_stats WHERE tablename LIKE 'search%'"
    )
    columns = {name for (name,) in sampled}
    assert "owner" in columns
    assert not columns & {"vector", "bits", "signature", "speaker"}


def test_the_same_word_of_two_subjects_has_two_hashes(acme, superuser_connection):
    store(acme, ["cello"])
    store(acme, ["cello"], subject="bo")
    assert count(superuser_connection, "(SELECT DISTINCT signature FROM search_entry) terms") == 2


def test_removal_leaves_nothing_of_these_memories_and_all_of_the_others(
    acme, memories, superuser_connection
):
    def sizes():
        return [count(superuser_connection, table) for table in (*PARTITIONED, "search_corpus")]

    before = sizes()
    ids = [memory["id"] for memory in store(acme, EVERYDAY, subject="bo")]
    acme.act({"id": ids[0]}, "discard")
    with locked(acme.tenant):
        for each in stores():
            if each.model._meta.app_label == "search":
                assert (
                    each.of_memories(ids).count() == each.remove_memories(list(map(UUID, ids))) > 0
                )
    assert sizes() == before
    assert texts(acme, "cello") == ["Plays the cello on Sundays"]
