import pytest

from benchmarks.pairs import HALVES, outcomes
from tests.customer import Customer


@pytest.mark.parametrize("half", HALVES)
def test_repeats_and_most_conflicts_are_found_and_no_true_fact_is_lost(outsider, half):
    counts = outcomes(Customer.create("pairs", max_memories=1000).actor, half)
    assert counts["conflict", "merged"] == counts["related", "merged"] == 0
    assert counts["repeat", "superseded"] == counts["related", "superseded"] == 0
    # A paraphrase whose words are no true synonyms stays a second memory.
    assert 2 * counts["repeat", "merged"] > counts["repeat", "kept"] + counts["repeat", "asked"]
    assert (
        counts["conflict", "superseded"] + counts["conflict", "asked"] > counts["conflict", "kept"]
    )
