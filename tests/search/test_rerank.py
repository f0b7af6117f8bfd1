import math

import pytest

from memgov.search import rerank
from tests.api.support import Mem0
from tests.search.support import store, texts


def test_its_logits_are_those_that_its_publisher_shows():
    # From the model card of cross-encoder/ms-marco-MiniLM-L6-v2.
    published = {
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square "
        "kilometers.": 8.607138,
        "Berlin is well known for its museums.": -4.320078,
    }
    for text, logit in published.items():
        found = rerank.reranker().logit("How many people live in Berlin?", text)
        assert found == pytest.approx(logit, abs=0.3)


def test_it_puts_the_answer_before_what_only_shares_the_words(acme):
    query = "How many people live in Berlin?"
    answer, decoy = "Berlin has 3.5 million inhabitants", "People in Berlin love many museums"
    store(acme, [answer, decoy], importance=0.5)
    assert texts(acme, query) == [decoy, answer]
    assert texts(acme, query, rerank=True, limit=1) == [answer]
    assert Mem0(acme).found(query, {"user_id": "ada"}, rerank=True) == [answer, decoy]
    context = acme.post("/context", subject="ada", query=query, rerank=True)["text"]
    assert context.index(answer) < context.index(decoy)

    why = acme.search(query, subject="ada", rerank=True, explain=True)["results"][0]["explanation"]
    total = (why["words"] + why["meaning"]) * math.prod(why["factors"].values())
    assert why["factors"]["rerank"] > 1
    assert why["score"] == pytest.approx(total, 1e-2)


def test_a_text_that_it_cannot_read_keeps_its_score(acme):
    store(acme, ["我养了一只猫", "Has a cat named Mercury", "The cat flap is broken"])
    for query, unchanged in (("cat", {"我养了一只猫"}), ("猫", set(texts(acme, "猫")))):
        results = acme.search(query, subject="ada", rerank=True, explain=True)["results"]
        kept = {r["content"] for r in results if "rerank" not in r["explanation"]["factors"]}
        assert kept == unchanged != set()


def test_without_its_model_only_a_search_with_rerank_fails(acme, settings, tmp_path, monkeypatch):
    store(acme, ["Has a cat named Mercury", "The cat flap is broken"])
    monkeypatch.setattr(rerank, "reranker", rerank.reranker.__wrapped__)
    settings.MEMGOV_CACHE = settings.MEMGOV_RERANKER_FOLDER = tmp_path
    assert len(texts(acme, "cat")) == 2
    error = acme.post("/search", 503, query="cat", subject="ada", rerank=True)
    assert "MEMGOV_RERANKER_FOLDER" in str(error)
