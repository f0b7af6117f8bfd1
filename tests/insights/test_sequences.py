import numpy as np
import pytest

from memgov.insights.mining.sequences import DAY
from tests.insights.shoppers import PLANTED, SHUFFLES, found_in, shoppers


def test_the_planted_patterns_are_found_with_the_counts_that_a_plain_loop_gives():
    events = shoppers(np.random.default_rng(0), 2000)
    found = found_in(*events)
    assert set(found) == PLANTED
    rows = list(zip(*(each.tolist() for each in events), strict=True))
    for (first, second), finding in found.items():
        firsts, seconds = ([(p, at) for p, kind, at in rows if kind == k] for k in (first, second))
        led = {p for p, a in firsts for q, b in seconds if p == q and a < b <= a + 7 * DAY}
        assert finding.subjects == len(led)
        assert finding.confidence == round(len(led) / len({p for p, _ in firsts}), 4)
        assert finding.lift > 10


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_shuffled_events_give_no_pattern(shuffle):
    chance = np.random.default_rng(1)
    for _ in range(5):
        assert not found_in(*SHUFFLES[shuffle](chance, *shoppers(chance, 2000)))


def test_two_seasons_in_a_row_are_no_pattern():
    chance = np.random.default_rng(2)
    kinds = np.repeat([0, 1], 600)
    people = np.concatenate([chance.choice(1000, 600, replace=False) for _ in range(2)])
    everybody = np.arange(1000)
    events = np.append(people, everybody), np.append(kinds, everybody * 0 + 2)
    assert not found_in(*events, np.append(50 + 2 * kinds, everybody * 0 + 100) * DAY)


def test_events_at_the_same_time_do_not_follow_each_other():
    people, kinds = np.repeat(np.arange(60), 2), np.tile([0, 1], 60)
    assert not found_in(people, kinds, people * 2 * DAY)
    assert set(found_in(people, kinds, people * 2 * DAY + kinds)) == {(0, 1)}
