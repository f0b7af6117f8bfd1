import uuid
from datetime import timedelta

import pytest
from django.db.models import Q

from memgov.accounts.keys import find_key, revoke_key
from memgov.memories.models import Access, Concealment, Memory, Subject
from memgov.search.index import nearest
from memgov.search.pipeline import search
from memgov.search.query import SearchQuery
from tests.search.support import EVERYDAY, store, texts

CROWD = [f"Green tea order {number}" for number in range(300)]
FAINT = "Once mentioned, while we waited for the delayed train, a liking for green tea"


def test_a_search_covers_its_subject_the_tenant_and_its_conversation(acme, outsider):
    store(acme, ["Ada likes tea"])
    store(acme, ["Bo likes tea"], subject="bo", conversation="c")
    store(acme, ["The office serves tea"], subject=None)
    store(acme, ["This chat is about tea"], subject=None, conversation="c")
    store(outsider, ["A stranger likes tea"])
    assert set(texts(acme, "tea")) == {"Ada likes tea", "The office serves tea"}
    assert texts(acme, "tea", subject=None) == ["The office serves tea"]
    assert texts(acme, "tea", subject="nobody") == ["The office serves tea"]
    assert set(texts(acme, "tea", subject=None, conversation="c")) == {
        "The office serves tea",
        "This chat is about tea",
    }


def test_a_tenant_without_memories_still_gets_a_recall(acme):
    answer = acme.search("anything")
    assert answer["results"] == []
    assert uuid.UUID(answer["recall_id"])


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ({"tags": ["a", "b"]}, {"tags": ["b", "a"]}),
        ({"metadata": {"shop": {"floor": 2}}}, {"metadata": {"shop": {"floor": 2}}}),
        ({"ttl_class": "task"}, {"ttl_class": "task"}),
        ({"agent": "100% waiter"}, {"agent": "100% waiter"}),
        ({"created_at": "2026-03-10T01:30Z"}, {"created_before": "2026-03-10T10:31+09:00"}),
        ({"created_at": "2026-06-01T00:00Z"}, {"created_after": "2026-06-01T00:00Z"}),
        ({"confidence": 1}, {"min_confidence": 0.97}),
    ],
)
def test_a_filter_applies_before_the_results_are_cut(roomy, fields, wanted):
    usual = {"tags": ["a"], "ttl_class": "general", "created_at": "2026-03-10T01:31Z"}
    store(roomy, CROWD, metadata={"shop": {"floor": 1}}, **usual)
    store(roomy, [FAINT], **{**usual, **fields})
    assert texts(roomy, "green tea order", **wanted) == [FAINT]


def test_another_agents_memories_take_no_place_in_the_results(roomy):
    store(roomy, CROWD, agent="shop")
    store(roomy, [FAINT], agent="travel")
    assert texts(roomy.with_key(agent="travel"), "green tea order") == [FAINT]


def test_a_key_bound_to_a_subject_searches_no_other(acme):
    store(acme, EVERYDAY)
    acme.with_key(subject="bo").post("/search", 403, query="cello", subject="ada")


def test_a_restricted_subject_is_hidden_from_agents(acme):
    store(acme, EVERYDAY)
    with acme.scope():
        Subject.objects.update(restricted=True)
    assert texts(acme, "cello") == []


@pytest.mark.parametrize("how", ["quarantine", "discard", "archive", "conceal"])
def test_a_hidden_memory_is_not_found_and_does_not_boost_its_neighbours(acme, how):
    secret, _ = store(acme, ["What is the locker code zq-4471 for?", "Skis."], conversation="c")
    assert len(texts(acme, "zq-4471")) == 2
    if how == "conceal":
        with acme.scope():
            Concealment.objects.create(memory_id=secret["id"], erasure=uuid.uuid4())
    else:
        acme.act(secret, how)
    assert texts(acme, "zq-4471") == []


def test_a_superseded_memory_is_found_only_on_request(acme):
    store(acme, ["Works at Alder"])
    with acme.scope():
        Memory.objects.update(state="demoted", reason="superseded")
    assert texts(acme, "Alder") == []
    assert texts(acme, "Alder", include_superseded=True) == ["Works at Alder"]


def test_faded_confidence_ranks_and_never_hides(clock, acme):
    acme.set_policy(confidence_half_life_days=1)
    store(acme, ["Plays the cello"])
    clock.shift(timedelta(days=3000))
    assert texts(acme, "cello") == texts(acme, "cello", min_confidence=0.9) == ["Plays the cello"]
    (hit,) = acme.search("cello", subject="ada")["results"]
    assert hit["current_confidence"] == 0


def test_after_an_edit_only_the_new_text_is_found(acme):
    [memory] = store(acme, ["Plays the cello"])
    acme.patch(f"/memories/{memory['id']}", content="Keeps bees")
    assert (texts(acme, "cello"), texts(acme, "bees")) == ([], ["Keeps bees"])


def test_a_search_that_is_not_recorded_is_no_access(acme):
    store(acme, EVERYDAY)
    query = SearchQuery(text="cello", subject="ada")
    found = search(actor=acme.actor, query=query, expand=None, record=False)
    assert (found.recall_id, found.memories[0].content) == (None, "Plays the cello on Sundays")
    with acme.scope():
        assert not Access.objects.exists()


def test_a_condition_that_nothing_can_meet_finds_nothing(acme):
    store(acme, EVERYDAY)
    query = SearchQuery(text="cello", subject="ada", where=Q(pk__in=[]))
    assert search(actor=acme.actor, query=query, expand=None).hits == []


def test_a_small_tenant_gets_the_same_results_beside_a_large_one(clock, acme, roomy):
    def results():
        found = acme.search("green tea or peanuts", subject="ada")["results"]
        return [(result["id"], result["relevance"]) for result in found]

    store(acme, [*EVERYDAY, FAINT])
    alone = results()
    store(roomy, CROWD)
    store(acme, CROWD[:50], subject="bo")
    assert alone
    assert results() == alone


def test_a_large_owner_is_searched_by_bits_with_the_same_result(roomy, monkeypatch):
    store(roomy, [*CROWD, *EVERYDAY])
    exact = texts(roomy, "pets")
    monkeypatch.setattr(nearest, "MAX_EXACT_ROWS", 0)
    assert texts(roomy, "pets") == exact == ["Has a cat named Mercury"]


def test_a_search_does_not_wait_for_locks_on_its_results(acme, superuser_connection):
    store(acme, EVERYDAY)
    texts(acme, "cello")
    with superuser_connection.transaction():
        for table in ("memories_memory", "memories_subject", "tenants_tenant"):
            superuser_connection.execute(f"SELECT FROM {table} FOR UPDATE")
        superuser_connection.execute("SET LOCAL idle_in_transaction_session_timeout = '20s'")
        assert texts(acme, "cello") == ["Plays the cello on Sundays"]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({}, 400),
        ({"query": " "}, 400),
        ({"query": "a\0b"}, 400),
        ({"query": "a\ud800"}, 400),
        ({"query": "a", "limit": 0}, 400),
        ({"query": "a", "colour": "red"}, 400),
        ({"query": "a" * 32_001}, 413),
        ({"query": "%s %(tenant)s {0} ' \\ 31 June 2025 0月 ٣月 999 months ago"}, 200),
    ],
)
def test_odd_input_gets_a_clear_answer(acme, body, status):
    store(acme, EVERYDAY, subject=None)
    acme.post("/search", status, **body)


@pytest.mark.parametrize("body", ["{", "[]", '{"query": 7}', r'{"query": "\ud800"}', b"\xff", ""])
def test_a_bad_body_gets_the_same_error_before_and_after_a_search(acme, body):
    store(acme, EVERYDAY)
    first = acme.call("POST", "/search", body, status=400)
    texts(acme, "pets")
    assert acme.call("POST", "/search", body, status=400) == first


def test_a_key_that_was_revoked_after_a_search_gets_nothing(acme):
    store(acme, EVERYDAY)
    assert texts(acme, "pets") == ["Has a cat named Mercury"]
    revoke_key(actor=acme.actor, key_id=find_key(acme.secret).pk)
    acme.post("/search", 401, query="car", subject="ada")
