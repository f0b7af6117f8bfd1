import pytest

from memgov.accounts.keys import find_key, revoke_key
from memgov.api import access
from memgov.api.v1.search import MOST_BYTES_AHEAD
from memgov.search import head_start
from tests.search.support import EVERYDAY, store, texts


@pytest.fixture
def steps(acme, monkeypatch):
    """The order in which a key was checked and a text's embedding was started."""
    store(acme, EVERYDAY)
    taken, start = [], head_start.start_embedding
    monkeypatch.setattr(access, "find_key", lambda key: taken.append("key") or find_key(key))
    monkeypatch.setattr(
        head_start, "start_embedding", lambda text, space: taken.append(text) or start(text, space)
    )
    return taken


def test_a_known_callers_query_is_embedded_once_and_before_its_key_is_checked(acme, steps):
    assert texts(acme, "pets") == ["Has a cat named Mercury"]
    assert texts(acme, "cello") == ["Plays the cello on Sundays"]
    assert steps == ["key", "pets", "cello", "key"]


def test_a_revoked_key_gets_nothing_and_wastes_one_embedding_at_most(acme, steps):
    texts(acme, "pets")
    revoke_key(actor=acme.actor, key_id=find_key(acme.secret).pk)
    steps.clear()
    for query in ("car", "music"):
        acme.post("/search", 401, query=query, subject="ada")
    assert steps == ["car", "key", "key"]


def test_a_long_body_waits_for_its_key(acme, steps):
    texts(acme, "pets")
    steps.clear()
    texts(acme, query := "cello " * MOST_BYTES_AHEAD)
    assert steps == ["key", query]


@pytest.mark.parametrize("body", ["{", "[]", '{"query": 7}', r'{"query": "\ud800"}', b"\xff", ""])
def test_a_known_callers_bad_body_is_refused_like_anybodys(acme, steps, body):
    first = acme.call("POST", "/search", body, status=400)
    texts(acme, "pets")
    assert acme.call("POST", "/search", body, status=400) == first
