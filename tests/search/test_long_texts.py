import pytest

from memgov.search.index import indexing, nearest
from memgov.search.passages import MAX_PASSAGES, passages_of
from tests.customer import run_jobs
from tests.search.support import EVERYDAY, store, texts

MINUTES = " ".join(f"Item {n} of the agenda was noted and filed by the board." for n in range(40))
FACT = "My daughter is terrified of dogs."
PARAPHRASE = "which animal scares her kid?"
EMAIL = (
    "Dear all, the quarterly figures are attached. Revenue grew in every region but the north, "
    "where two contracts lapsed.\nThe auditors arrive on the ninth and need the ledgers. "
) * 20 + "\nKind regards,\nFinance"


@pytest.mark.parametrize("state", ["active", "archived"])
@pytest.mark.parametrize("max_exact_rows", [0, nearest.MAX_EXACT_ROWS])
def test_a_fact_deep_in_a_long_memory_is_found_by_a_paraphrase(
    roomy, monkeypatch, state, max_exact_rows
):
    monkeypatch.setattr(nearest, "MAX_EXACT_ROWS", max_exact_rows)
    store(roomy, [f"Invoice {n} was paid" for n in range(130)], importance=0.3)
    [long] = store(roomy, [f"{MINUTES} {FACT} {MINUTES}"], protected=False)
    if state == "archived":
        roomy.act(long, "archive")
    assert roomy.found(PARAPHRASE, subject="ada", include_archived=True)[0] == long["id"]


@pytest.mark.parametrize("query", [PARAPHRASE, "daughter"])
def test_a_context_gives_the_matching_excerpt(acme, query):
    store(acme, [f"{MINUTES} {FACT} {MINUTES}"], protected=False)
    context = acme.post("/context", subject="ada", query=query, max_tokens=200)
    assert FACT in context["text"]
    assert context["tokens"] <= 200


@pytest.mark.parametrize("order", ["{email}\n\n{question}", "{question}\n\n{email}"])
@pytest.mark.parametrize("question", ["Is there any food that I must avoid?", "what can't i eat"])
def test_a_question_beside_a_pasted_text_counts(acme, order, question):
    store(acme, EVERYDAY)
    assert "Is allergic to peanuts" in texts(acme, order.format(email=EMAIL, question=question))[:3]


def test_the_worker_embeds_the_passages_that_a_large_batch_leaves(acme, monkeypatch):
    monkeypatch.setattr(indexing, "MAX_PASSAGE_CHARACTERS", 1)
    *_, last = store(acme, [MINUTES, f"So. {MINUTES}", f"{MINUTES} {FACT}"], protected=False)
    assert acme.found("daughter", subject="ada") == [last["id"]]
    assert acme.found(PARAPHRASE, subject="ada") == []
    run_jobs()
    assert acme.found(PARAPHRASE, subject="ada")[0] == last["id"]


@pytest.mark.parametrize(
    "text", [MINUTES * 14, "字" * 32_000, "x" * 32_000, "a\n" * 16_000], ids=range(4)
)
def test_passages_are_few_and_leave_nothing_out(text):
    passages = passages_of(text)
    assert 1 < len(passages) <= 2 * MAX_PASSAGES
    assert "".join("".join(passages).split()) == "".join(text.split())
