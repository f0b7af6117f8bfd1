import pytest

from memgov.search.matching import best_match
from tests.search.support import EVERYDAY, store, texts

ARCHIVED = [*EVERYDAY, "The locker code is zq-4471", "我每周三去游泳馆锻炼"]


@pytest.fixture
def archived(acme):
    memories = store(acme, ARCHIVED)
    for memory in memories:
        acme.act(memory, "archive")
    return memories


@pytest.mark.parametrize(
    ("query", "place"), [("cello", 2), ("which car?", 5), ("zq-4471", 8), ("游泳", 9)]
)
def test_the_archive_is_searched_on_request(acme, archived, query, place):
    assert texts(acme, query) == []
    assert texts(acme, query, include_archived=True)[0] == ARCHIVED[place]


def test_the_archive_is_the_fallback_only_when_nothing_else_matches(acme, archived):
    acme.set_policy(archive_fallback=True)
    assert texts(acme, "cello") == ["Plays the cello on Sundays"]
    assert texts(acme, "quantum chromodynamics") == []
    store(acme, ["Sold the cello"])
    assert texts(acme, "cello") == ["Sold the cello"]
    assert len(texts(acme, "cello", include_archived=True)) == 2


def test_a_backup_is_not_part_of_the_archive(acme):
    acme.act(store(acme, ["Plays the cello"])[0], "discard")
    assert texts(acme, "cello", include_archived=True) == []


def test_a_restored_memory_ranks_as_it_did_before(clock, acme):
    memory = store(acme, EVERYDAY)[2]
    before = acme.search("cello", subject="ada")["results"][0]["relevance"]
    acme.act(memory, "archive")
    acme.act(memory, "restore")
    assert acme.search("cello", subject="ada")["results"][0]["relevance"] == before


def test_an_archived_memory_takes_a_fraction_of_the_space(acme, superuser_connection):
    def size():
        return sum(
            superuser_connection.execute(
                f"SELECT coalesce(sum(pg_column_size(t)), 0) FROM search_{table} t"
            ).fetchone()[0]
            for table in ("entry", "compactentry")
        )

    memories = store(acme, EVERYDAY)
    active = size()
    for memory in memories:
        acme.act(memory, "archive")
    assert 0 < size() < active / 4


@pytest.mark.parametrize("action", ["archive", "discard", "confirm"])
@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("you forgot that I'm allergic to peanuts", 1),
        ("I told you about my peanut allergy", 1),
        ("my code zq-4471", 8),
        ("你忘了我周三去游泳", 9),
        ("my locker code is zq-9999", None),
        ("I am allergic to penicillin", None),
        ("I have a dog named Rex", None),
        ("my passport expires in June", None),
    ],
)
def test_a_missing_memory_is_matched_only_when_convincing(acme, action, text, place):
    for memory in store(acme, ARCHIVED):
        acme.act(memory, action)
    match = best_match(actor=acme.actor, subject="ada", text=text)
    assert (match and match.content) == (place and ARCHIVED[place])


def test_a_missing_memory_is_never_somebody_elses(acme):
    store(acme, EVERYDAY, subject="bo")
    store(acme, EVERYDAY, subject=None)
    store(acme, ["Keeps bees"])
    for subject in ("ada", "nobody"):
        assert best_match(actor=acme.actor, subject=subject, text=EVERYDAY[1]) is None
