import random

import pytest

from memgov.api.mem0 import filters as filtering
from tests.api.support import Mem0

ROWS = {
    "Ann rows": {
        "user_id": "ann",
        "agent_id": "coach",
        "metadata": {"level": 3, "topic": "Sport", "gear": ["oar", "cap"], "at": {"city": "Oslo"}},
        "timestamp": "2026-03-10T01:30:00Z",
    },
    "Ann cooks": {
        "user_id": "ann",
        "run_id": "r1",
        "metadata": {"level": 1.5, "topic": "food"},
        "timestamp": "2026-03-10T10:30:00+09:00",
    },
    "Bob rows": {
        "user_id": "bob",
        "app_id": "shop",
        "metadata": {"level": "high"},
        "timestamp": "2026-03-11T00:00:00Z",
    },
    "Doors open at nine": {"agent_id": "coach", "timestamp": 1772323200},
}
A, C, B, D = ROWS
MATCHES = [
    ({"user_id": "ann"}, {A, C}),
    ({"user_id": "*"}, {A, C, B}),
    ({"user_id": {"ne": "ann"}}, {B, D}),
    ({"user_id": {"in": ["bob", "cy"]}}, {B}),
    ({"user_id": {"in": []}}, set()),
    ({"user_id": {"contains": "o"}}, {B}),
    ({"user_id": "ann", "agent_id": "coach"}, {A}),
    ({"agent_id": {"nin": ["coach"]}}, {C, B}),
    ({"session_id": "r1"}, {C}),
    ({"run_id": {"ne": "*"}}, {A, B, D}),
    ({"app_id": "*"}, {B}),
    ({"metadata": {"level": 3.0}}, {A}),
    ({"metadata": {"level": {"gt": 1, "lt": 3}}}, {C}),
    ({"metadata": {"topic": "*"}}, {A, C}),
    ({"metadata": {"topic": {"contains": "sport"}}}, set()),
    ({"metadata.topic": {"icontains": "sport"}}, {A}),
    ({"metadata": {"gear": "oar", "at": {"city": "Oslo"}}}, {A}),
    ({"keywords": "ROWS"}, {A, B}),
    ({"created_at": "2026-03-10"}, {A, C}),
    ({"created_at": {"lte": "2026-03-10"}}, {A, C, D}),
    ({"created_at": {"gt": "2026-03-10T01:30:00Z"}}, {B}),
    ({"created_at": {"gte": "2026-03-10T01:30:00Z", "lt": "2026-03-11"}}, {A, C}),
]


@pytest.fixture
def mem0(acme):
    client = Mem0(acme)
    for text, options in ROWS.items():
        client.add(text, **options)
    return client


def tree(chance, depth):
    if not depth:
        return chance.choice(MATCHES)
    parts, sets = zip(*(tree(chance, chance.randrange(depth)) for _ in range(2)), strict=True)
    either = set.union(*sets)
    meanings = {"AND": set.intersection(*sets), "OR": either, "NOT": set(ROWS) - either}
    kind = chance.choice(sorted(meanings))
    return {kind: list(parts)}, meanings[kind]


def test_comparisons_and_trees_of_them_select_what_set_algebra_says(mem0):
    chance = random.Random(1)
    for filters, expected in [*MATCHES, *(tree(chance, 3) for _ in range(25))]:
        assert set(mem0.listed(filters)) == expected, filters
    unlike = {"user_id": "*", "NOT": {"metadata.topic": {"icontains": "sport"}}}
    assert mem0.found("who rows", unlike)[0] == B
    assert mem0.found("rows", {"user_id": "ann", "metadata": {"level": 3}}) == [A]


def test_a_filter_that_is_not_understood_is_refused_rather_than_widened(mem0):
    deep = {"user_id": "ann"}
    for _ in range(20):
        deep = {"NOT": deep}
    for filters in (
        None,
        {},
        deep,
        {"user_id": None},
        {"user_id": ""},
        {"user_id": "\0"},
        {"user_id": "\ud800"},
        {"user_id": {}},
        {"user_id": {"like": "a"}},
        {"user_id": {"in": "ann"}},
        {"user_id": [["ann"]]},
        {"user": "ann"},
        {"OR": []},
        {"AND": [{}]},
        {"NOT": "ann"},
        {"OR": [{"user_id": "ann"}] * 101},
        {"metadata": "x"},
        {"created_at": {"gte": "yesterday"}},
        {"created_at": {"gte": None}},
        {"created_at": {"contains": "2026"}},
        {"id": "7"},
        {"keywords": {"contains": 7}},
    ):
        mem0.call("POST", "/v3/memories", {"filters": filters}, 400)


def test_decrypting_is_bounded_by_what_the_rest_of_the_filter_leaves(mem0, monkeypatch):
    monkeypatch.setattr(filtering, "MAX_DECRYPTED", 2)
    assert mem0.listed({"user_id": "ann", "keywords": "rows"}) == [A]
    error = mem0.call("POST", "/v3/memories", {"filters": {"keywords": "rows"}}, 400)
    assert "would decrypt more than 2" in error["detail"]


def test_a_redacting_key_cannot_guess_at_masked_text(acme):
    Mem0(acme).add("Pay with 4111 1111 1111 1111", user_id="ann", metadata={"password": "hunter2"})
    guesses = [{"keywords": "4111"}, {"metadata.password": {"contains": "hunt"}}]
    assert len(Mem0(acme).listed({"AND": guesses})) == 1
    masked = Mem0(acme.with_key(redact=True))
    assert len(masked.listed({"keywords": "pay with"})) == 1
    assert masked.listed({"OR": guesses}) == []
